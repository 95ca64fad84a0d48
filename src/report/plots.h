#pragma once

// Figures, each with its caption.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "report/html.h"

namespace shardsmith::report {

using Label = std::function<std::string(double)>;

std::string count_label(double value);
std::string short_label(double value);

/// Of numbers that are not negative. A long tail gets a logarithmic axis.
Html histogram(std::string_view title, std::vector<double> values,
               const Label& label = count_label);

Html line_plot(const Html& caption, std::span<const double> values);

/// `values` are in rows of `width`. Those that are not finite are left clear.
Html heat_map(const Html& caption, std::span<const double> values, int64_t width);

Html side_by_side(const Html& figures);

}  // namespace shardsmith::report
