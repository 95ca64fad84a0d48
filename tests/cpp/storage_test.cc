// What every storage must do. test_object_stores.py runs these again with SHARDSMITH_TEST_STORAGE
// set to a place on its own server.

#include "io/storage.h"

#include <arrow/buffer.h>
#include <gtest/gtest.h>

#include "io/file_bytes.h"
#include "io/file_lock.h"
#include "io/folder.h"
#include "shardsmith/error.h"
#include "support.h"

namespace shardsmith::io {
namespace {

class AnyStorage : public testing::Test {
 protected:
  void SetUp() override {
    const char* const given = std::getenv("SHARDSMITH_TEST_STORAGE");
    root = join(given != nullptr ? given : scratch.path(""),
                testing::UnitTest::GetInstance()->current_test_info()->name());
    make_folders(root);
  }

  std::string at(std::string_view name) const { return join(root, name); }

  std::string create(std::string_view name, std::string_view contents) const {
    make_folders(parent_of(at(name)));
    write_file(at(name), contents, Sync::kYes);
    return at(name);
  }

  ScratchFolder scratch;
  std::string root;
};

TEST_F(AnyStorage, GivesBackWhatWasWrittenInEveryWayOfReading) {
  std::mt19937 random(1);
  for (const int64_t size : {0, 1, 300'000}) {
    const std::string bytes = random_bytes(random, size);
    const std::string path = create("a", bytes);
    EXPECT_EQ(status(path).size, size);
    EXPECT_GT(status(path).modified, 0);
    EXPECT_EQ(read_file(path), bytes);
    EXPECT_EQ(read_start(path, 10), bytes.substr(0, 10));
    EXPECT_EQ(map_file(path)->ToString(), bytes);
    const FileBytes file(path);
    EXPECT_EQ(file.mapped() != nullptr, capabilities(path).maps);
    EXPECT_EQ(file.read(size / 3, size / 2)->ToString(), bytes.substr(size / 3, size / 2));
    EXPECT_THROW(file.read(size, 1), DataError);
  }
}

TEST_F(AnyStorage, TellsOfWhatIsMissingAndDoesNotMindRemovingIt) {
  EXPECT_FALSE(exists(at("none")));
  EXPECT_TRUE(list(at("none")).empty());
  EXPECT_THROW(read_file(at("none")), NotFoundError);
  EXPECT_THROW(map_file(at("none")), NotFoundError);
  EXPECT_THROW(rename(at("none"), at("other")), NotFoundError);
  EXPECT_NO_THROW(remove_file(at("none")));
  EXPECT_NO_THROW(remove_tree(at("none")));
}

TEST_F(AnyStorage, ListsAndGlobsInByteOrderAndRemovesOnlyTheTreeNamed) {
  for (const char* name : {"b/c/d.x", "b.x", "a.y"}) create(name, "1");
  std::string listed;
  for (const Entry& entry : list(root))
    listed += entry.name + (entry.kind == Kind::kFolder ? "/ " : " ");
  EXPECT_EQ(listed, "a.y b/ b.x ");
  EXPECT_EQ(glob(at("**/*.x")), (std::vector{at("b.x"), at("b/c/d.x")}));
  remove_folder_if_empty(at("b/c"));
  EXPECT_EQ(status(at("b/c")).kind, Kind::kFolder);
  remove_tree(at("b"));
  EXPECT_EQ(glob(at("**")), (std::vector{at("a.y"), at("b.x")}));
}

TEST_F(AnyStorage, ShowsAFileThatHasAScratchNameOnlyOnceItIsClosed) {
  OutputFile file(at("a"), Sync::kNo, scratch_path_for(root));
  file.write("..cd");
  file.rewrite_start("ab");
  EXPECT_FALSE(exists(at("a")));
  file.close();
  EXPECT_EQ(read_file(at("a")), "abcd");
  replace_file(at("a"), "new", scratch_path_for(root), Sync::kYes);
  EXPECT_EQ(read_file(at("a")), "new");
  EXPECT_EQ(list(root).size(), 1);
}

TEST_F(AnyStorage, ReplacesAFileOnlyWhenAskedTo) {
  EXPECT_TRUE(create_if_absent(at("a"), "1", at("staged"), Sync::kYes));
  EXPECT_FALSE(create_if_absent(at("a"), "2", at("staged"), Sync::kYes));
  remove_file(at("staged"));
  EXPECT_EQ(read_file(at("a")), "1");
  rename(create("second", "2"), at("a"));
  EXPECT_EQ(read_file(at("a")), "2");
  move_or_copy(scratch.write("local", "3"), at("a"), Sync::kYes);
  EXPECT_EQ(read_file(at("a")), "3");
  EXPECT_EQ(list(root).size(), 1);
}

TEST_F(AnyStorage, GivesALockToOneHolderAtATime) {
  {
    const std::optional<FileLock> lock = FileLock::try_acquire(at("lock"));
    if (!lock) FAIL() << "a free lock was not given";
    EXPECT_FALSE(FileLock::try_acquire(at("lock")).has_value());
    EXPECT_NO_THROW(lock->confirm());
  }
  EXPECT_TRUE(FileLock::try_acquire(at("lock")).has_value());
}

TEST_F(AnyStorage, SpellsAPathInOneWayThatLeadsUpToItsRoot) {
  create("a/b", "");
  EXPECT_EQ(canonical(at("./a//../a/b")), join(canonical(root), "a/b"));
  std::string path = canonical(root);
  EXPECT_TRUE(is_absolute(path));
  while (path != parent_of(path)) path = parent_of(path);
  EXPECT_EQ(path, root_of(canonical(root)));
}

TEST(Schemes, AnUnknownOneIsRefusedAndTheKnownAreNamed) {
  EXPECT_FALSE(capabilities("a/s3://b").is_remote);
  EXPECT_TRUE(capabilities("gs://b/a").is_remote);
  try {
    check_location("ftp://host/a");
    FAIL();
  } catch (const UsageError& error) {
    EXPECT_NE(std::string_view(error.what()).find("s3://"), std::string_view::npos);
  }
}

}  // namespace
}  // namespace shardsmith::io
