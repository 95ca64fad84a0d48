#pragma once

// The library hides every symbol that does not carry this mark, so that it can share a process
// with other copies of its dependencies.
#define SHARDSMITH_API __attribute__((visibility("default")))
