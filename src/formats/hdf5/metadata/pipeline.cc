#include "formats/hdf5/metadata/pipeline.h"

namespace shardsmith::hdf5 {

std::vector<Filter> read_pipeline(Cursor message) {
  constexpr int kFirstNamedFilter = 256;
  const bool is_old = message.version("a list of filters", 1, 2) == 1;
  std::vector<Filter> filters(message.byte());
  expect(filters.size() <= 32);
  if (is_old) message.take(6);
  for (Filter& filter : filters) {
    filter.id = static_cast<int>(message.number(2));
    const uint64_t name_bytes = is_old || filter.id >= kFirstNamedFilter ? message.number(2) : 0;
    message.take(2);
    filter.parameters.resize(message.number(2));
    filter.name = filter_name(filter.id, name_bytes > 0 ? message.part(name_bytes).text() : "");
    for (unsigned& parameter : filter.parameters) parameter = message.number(4);
    if (is_old) message.take(filter.parameters.size() % 2 * 4);
  }
  return filters;
}

}  // namespace shardsmith::hdf5
