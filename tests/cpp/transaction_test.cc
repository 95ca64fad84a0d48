#include "dataset/transaction.h"

#include <arrow/api.h>
#include <arrow/io/api.h>
#include <arrow/ipc/api.h>
#include <gtest/gtest.h>

#include "base/arrow_status.h"
#include "base/hash.h"
#include "columns/blobs.h"
#include "shardsmith/dataset.h"
#include "shardsmith/error.h"
#include "shardsmith/inspect.h"
#include "support.h"
#include "tables.h"

namespace shardsmith {
namespace {

class Transactions : public testing::Test {
 protected:
  using Paths = std::vector<std::string>;

  // Version 1 has the shards {1, 2}, {3} and {4}.
  void SetUp() override {
    Transaction first(folder, nullptr, io::Sync::kNo, warnings);
    first.manifest().format = "arrow";
    first.manifest().options = "{}";
    first.manifest().schema = schema;
    for (const Numbers& each : {Numbers{1, 2}, Numbers{3}, Numbers{4}})
      first.add(stage(first, each));
    complete(first);
  }

  Transaction begin() { return {folder, &base, io::Sync::kNo, warnings}; }

  const Manifest& commit(Transaction& transaction) const {
    const auto lock = io::FileLock::try_acquire(folder.private_file("lock"));
    if (!lock) throw ConflictError("the folder is locked");
    return transaction.commit(*lock);
  }

  void complete(Transaction& transaction) {
    finish_transaction(folder, commit(transaction), io::Sync::kNo, warnings);
    base = folder.manifest();
    EXPECT_TRUE(verify(folder.name()).ok());
  }

  ShardEntry stage(const Transaction& transaction, const Numbers& numbers) const {
    const std::string name = std::to_string(numbers[0]) + ".staged";
    const std::string path = transaction.staged_file(name);
    const auto file = unwrap(arrow::io::FileOutputStream::Open(path));
    const auto writer = unwrap(arrow::ipc::MakeFileWriter(file, schema));
    EXPECT_TRUE(writer->WriteTable(*table_of_numbers("n", numbers)).ok() && writer->Close().ok() &&
                file->Close().ok());
    return {name, "train", std::ssize(numbers), io::status(path).size, io::checksum_file(path)};
  }

  Numbers rows() const {
    const Dataset dataset = open(folder.name());
    return values_in(*dataset.slice(0, dataset.size()));
  }

  Paths files() const {
    Paths names;
    for (const io::Entry& entry : io::list(folder.file("train"))) names.push_back(entry.name);
    return names;
  }

  ScratchFolder scratch;
  DatasetFolder folder{scratch.path("out")};
  SchemaPtr schema = arrow::schema({arrow::field("n", arrow::int64())});
  Warnings warnings;
  Manifest base;
};

TEST_F(Transactions, AnAddedShardComesLastAndIsUnseenBeforeTheCommit) {
  const std::string old_hash = base.dataset_hash;
  Transaction next = begin();
  next.add(stage(next, {5}));
  EXPECT_EQ(rows(), (Numbers{1, 2, 3, 4}));
  complete(next);
  EXPECT_EQ(rows(), (Numbers{1, 2, 3, 4, 5}));
  EXPECT_EQ(base.revision, 2);
  EXPECT_NE(base.dataset_hash, old_hash);
}

TEST_F(Transactions, AReplacementKeepsItsPlaceButNotItsName) {
  Transaction next = begin();
  next.replace("train/00001.arrow", {stage(next, {30}), stage(next, {31})});
  complete(next);
  EXPECT_EQ(rows(), (Numbers{1, 2, 30, 31, 4}));
  EXPECT_EQ(files(), (Paths{"00000.arrow", "00002.arrow", "00003.arrow", "00004.arrow"}));
}

TEST_F(Transactions, ARemovedShardsFileGoesAndItsNameIsNotUsedAgain) {
  Transaction second = begin();
  second.remove("train/00002.arrow");
  EXPECT_THROW(second.remove("train/00002.arrow"), UsageError);
  EXPECT_THROW(second.replace("train/00009.arrow", {}), UsageError);
  complete(second);
  Transaction third = begin();
  third.add(stage(third, {5}));
  complete(third);
  EXPECT_EQ(rows(), (Numbers{1, 2, 3, 5}));
  EXPECT_EQ(files(), (Paths{"00000.arrow", "00001.arrow", "00003.arrow"}));
}

TEST_F(Transactions, ABlobIsAddedAndRemoved) {
  const BlobEntry blob{blob_path(checksum("bytes")), 5, checksum("bytes")};
  Transaction second = begin();
  std::ofstream(second.staged_file(staged_blob_name(blob.path))) << "bytes";
  second.add_blob(blob);
  complete(second);
  EXPECT_EQ(io::read_file(folder.file(blob.path)), "bytes");
  Transaction third = begin();
  third.remove(blob.path);
  complete(third);
  EXPECT_TRUE(base.blobs.empty());
  EXPECT_FALSE(io::exists(folder.file(blob.path)));
}

TEST_F(Transactions, OfTwoOnOneBaseTheLaterIsRefused) {
  Transaction winner = begin();
  Transaction loser = begin();
  winner.remove("train/00000.arrow");
  loser.add(stage(loser, {5}));
  commit(winner);
  EXPECT_THROW(commit(loser), ConflictError);
  EXPECT_THROW(begin(), ConflictError);
  EXPECT_EQ(rows(), (Numbers{3, 4}));
}

TEST_F(Transactions, AnothersFileIsNotReplaced) {
  const std::string path = scratch.write("out/train/00003.arrow", "mine");
  Transaction next = begin();
  next.add(stage(next, {5}));
  EXPECT_THROW(commit(next), ConflictError);
  EXPECT_EQ(io::read_file(path), "mine");
  EXPECT_EQ(folder.manifest().revision, 1);
}

TEST_F(Transactions, ACrashAfterTheCommitPointLeavesTheNewRowsAndTheNextWriterFinishes) {
  {
    Transaction crashed = begin();
    crashed.replace("train/00000.arrow", {stage(crashed, {10})});
    commit(crashed);
  }
  EXPECT_EQ(rows(), (Numbers{10, 3, 4}));
  EXPECT_EQ(files(), (Paths{"00000.arrow", "00001.arrow", "00002.arrow"}));
  base = folder.manifest();
  begin();
  EXPECT_EQ(rows(), (Numbers{10, 3, 4}));
  EXPECT_EQ(files(), (Paths{"00001.arrow", "00002.arrow", "00003.arrow"}));
  EXPECT_FALSE(io::exists(folder.work_folder(2)));
}

}  // namespace
}  // namespace shardsmith
