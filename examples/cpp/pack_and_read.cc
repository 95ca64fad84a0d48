// pack_and_read INPUT DIR packs a table, and prints its last row and its first.

#include <arrow/table.h>
#include <shardsmith/shardsmith.h>

#include <array>
#include <iostream>

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "Usage: pack_and_read INPUT DIR\n";
    return 2;
  }
  try {
    std::cerr
        << shardsmith::pack_table({arguments[1]}, arguments[2], {.format = "parquet"}).to_text();
    const shardsmith::Dataset dataset = shardsmith::open(arguments[2]);
    const std::shared_ptr<arrow::Table> rows = dataset.take(std::array<int64_t, 2>{-1, 0});
    std::cout << shardsmith::to_json_lines(*rows);
    return rows->ValidateFull().ok() ? 0 : 1;
  } catch (const shardsmith::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
