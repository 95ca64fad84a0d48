#include "columns/gather.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include <random>

#include "columns/batch.h"
#include "columns/conform.h"
#include "columns/widen.h"

namespace shardsmith {
namespace {

using arrow::field;

arrow::ArrayVector samples() {
  const auto make = [](const TypePtr& type, std::string_view json) {
    return unwrap(arrow::json::ArrayFromJSONString(type, json));
  };
  const char* const texts = R"(["a", null, "", "longer than twelve bytes", "a", "é"])";
  const char* const lists = R"([[1, 2], null, [], [null], [3], [4, 5, 6]])";
  const char* const members = R"([[0, 1], [1, "a"], null, [1, null], [0, 7]])";
  const arrow::FieldVector fields = {field("n", arrow::int16()), field("s", arrow::utf8())};
  return {make(arrow::null(), "[null, null, null]"),
          make(arrow::boolean(), "[true, false, null, true, true, false, true, false, true, null]"),
          make(arrow::int64(), "[1, null, 3, 4]"),
          make(arrow::decimal128(5, 2), R"(["1.50", null, "2.25"])"),
          make(arrow::utf8(), texts),
          make(arrow::large_binary(), texts),
          make(arrow::utf8_view(), texts),
          make(arrow::dictionary(arrow::int8(), arrow::utf8()), texts),
          make(arrow::list(arrow::int32()), lists),
          make(arrow::large_list(arrow::int8()), lists),
          make(arrow::list_view(arrow::float32()), lists),
          make(arrow::fixed_size_list(arrow::utf8(), 2), R"([["a", "b"], null, [null, "c"]])"),
          make(arrow::struct_(fields), R"([[1, "a"], null, [null, "b"], [2, null]])"),
          make(arrow::map(arrow::utf8(), arrow::int8()),
               R"([[["a", 1]], null, [], [["b", null], ["c", 2]]])"),
          make(arrow::sparse_union(fields), members),
          make(arrow::dense_union(fields), members)};
}

BatchPtr batch_of(const std::shared_ptr<arrow::Array>& array) {
  return arrow::RecordBatch::Make(arrow::schema({field("x", array->type())}), array->length(),
                                  {array});
}

TEST(Gather, EqualsArrowsConcatenationOfSlices) {
  std::mt19937 random(1);
  for (const auto& whole : samples()) {
    for (int turn = 0; turn < 50; ++turn) {
      const auto array = whole->Slice(turn % 2);
      std::vector<shardsmith::Run> runs;
      arrow::ArrayVector slices = {array->Slice(0, 0)};
      for (int i = 0; i < turn % 6; ++i) {
        const auto start = static_cast<int64_t>(random() % array->length());
        slices.push_back(array->Slice(start, static_cast<int64_t>(random() % 10)));
        runs.push_back({array->data().get(), start, slices.back()->length()});
      }
      const auto gathered = arrow::MakeArray(gather(array->type(), runs));
      ASSERT_TRUE(gathered->ValidateFull().ok()) << array->type()->ToString();
      ASSERT_TRUE(runs.empty() || gathered->Equals(unwrap(arrow::Concatenate(slices))))
          << gathered->ToString();
    }
  }
}

TEST(Gather, RefusesAnOffsetOutsideItsData) {
  for (const int32_t bad : {-1, 3, 1000}) {
    const auto offsets = arrow::Buffer::FromVector(std::vector<int32_t>{0, bad, 2});
    const auto array = arrow::ArrayData::Make(arrow::utf8(), 2,
                                              {nullptr, offsets, arrow::Buffer::FromString("ab")});
    for (const shardsmith::Run& run :
         {shardsmith::Run{array.get(), 0, 2}, {array.get(), 0, 1}, {array.get(), 1, 1}}) {
      EXPECT_THROW(gather(arrow::utf8(), {&run, 1}), DataError);
    }
  }
}

TEST(Batch, WeightsAndHashesDoNotDependOnCuts) {
  for (const auto& array : samples()) {
    const BatchPtr batch = batch_of(array);
    const std::vector<uint64_t> hashes = hash_rows(*batch);
    const int64_t rows = batch->num_rows();
    for (int64_t cut = 0; cut < rows; ++cut) {
      EXPECT_EQ(weigh(*batch, 0, cut) + weigh(*batch->Slice(cut), 0, rows - cut),
                weigh(*batch, 0, rows));
      EXPECT_EQ(rows_within(*batch, 0, rows, weigh(*batch, 0, cut)), cut);
      EXPECT_EQ(hash_rows(*take_rows(*batch, {&cut, 1}))[0], hashes[cut]);
    }
  }
}

TEST(Conform, UnpackingKeepsEveryValue) {
  for (const auto& array : samples()) {
    const BatchPtr batch = batch_of(array->Slice(1));
    const BatchPtr plain = conform(batch, unpacked(batch->schema()));
    ASSERT_TRUE(plain->ValidateFull().ok());
    EXPECT_EQ(hash_rows(*plain), hash_rows(*batch)) << array->type()->ToString();
  }
}

}  // namespace
}  // namespace shardsmith
