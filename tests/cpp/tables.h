#pragma once

#include <arrow/array/array_primitive.h>
#include <arrow/table.h>

#include <numeric>
#include <string>
#include <vector>

namespace shardsmith {

using Numbers = std::vector<int64_t>;

inline Numbers numbers_below(int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

inline std::shared_ptr<arrow::Table> table_of_numbers(const std::string& name,
                                                      const Numbers& numbers) {
  const arrow::ArrayVector columns = {
      std::make_shared<arrow::Int64Array>(std::ssize(numbers), arrow::Buffer::FromVector(numbers))};
  return arrow::Table::Make(arrow::schema({arrow::field(name, arrow::int64())}), columns);
}

inline Numbers values_in(const arrow::Table& table, int column = 0) {
  Numbers numbers;
  for (const auto& chunk : table.column(column)->chunks()) {
    const int64_t* const first = chunk->data()->GetValues<int64_t>(1);
    numbers.insert(numbers.end(), first, first + chunk->length());
  }
  return numbers;
}

}  // namespace shardsmith
