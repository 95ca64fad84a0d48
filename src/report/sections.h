#pragma once

// Each is empty if the dataset has nothing for it to show.

#include "report/subject.h"
#include "shardsmith/array.h"

namespace shardsmith::report {

Html rejects_section(const Subject& subject, const std::string& path);
Html images_section(const Subject& subject);
Html classes_section(const Subject& subject);
Html text_section(const Subject& subject);
Html arrays_section(const Subject& subject);
Html trees_section(const Subject& subject);

/// A middle plane for each axis.
Html planes_of(const Array& array);

}  // namespace shardsmith::report
