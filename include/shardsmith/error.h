#pragma once

#include <stdexcept>

#include "shardsmith/export.h"

namespace shardsmith {

/// The base of everything that shardsmith throws. A message names the file, the place in it, the
/// cause and, where there is one, the remedy.
class SHARDSMITH_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument is wrong in itself, or names a split or column that does not exist.
class SHARDSMITH_API UsageError : public Error {
 public:
  using Error::Error;
};

/// An input or a dataset does not hold what it should. Trying again gives the same result.
class SHARDSMITH_API DataError : public Error {
 public:
  using Error::Error;
};

/// The output folder holds something that this pack may not replace, or has another writer.
class SHARDSMITH_API ConflictError : public Error {
 public:
  using Error::Error;
};

/// The operating system failed an operation. The same call may succeed once the cause is gone.
class SHARDSMITH_API StorageError : public Error {
 public:
  using Error::Error;
};

/// A file or folder does not exist.
class SHARDSMITH_API NotFoundError : public StorageError {
 public:
  using StorageError::StorageError;
};

/// A row number lies outside the dataset.
class SHARDSMITH_API RangeError : public Error {
 public:
  using Error::Error;
};

/// Throw this from a callback to stop at once, without finishing the work in flight.
class SHARDSMITH_API Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

}  // namespace shardsmith
