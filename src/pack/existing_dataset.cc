// Comparing a pack with the dataset that its folder holds, and taking over that one's settings.

#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "pack/appending/history.h"
#include "pack/input_splits.h"
#include "pack/pack_call.h"

namespace shardsmith {
namespace {

CsvType csv_type_of(arrow::Type::type type) {
  if (arrow::is_integer(type)) return CsvType::kInteger;
  if (arrow::is_floating(type)) return CsvType::kFloat;
  if (type == arrow::Type::NA) return CsvType::kEmpty;
  return type == arrow::Type::BOOL ? CsvType::kBoolean : CsvType::kText;
}

}  // namespace

void Pack::check_shards_are_there(const Manifest& manifest) const {
  for (const BlobEntry& file : files_of(manifest)) {
    if (io::status(folder_.file(file.path)).size == file.bytes) continue;
    fail<DataError>("{} is missing or damaged; `shardsmith verify` checks the rest. {}",
                    io::join(folder_.name(), file.path), replace_advice());
  }
}

void Pack::identify_inputs(const Manifest* kept) {
  inputs_ = expanded_;
  if (kept != nullptr && !kind_.is_drop_in()) join_known_splits(inputs_, *kept);
  places_ = kept != nullptr
                ? Places::read(folder_, kept->revision).value_or(Places{.root = root_place()})
                : Places();
  entries_ = identify(inputs_, kept, places_, context_, options_.append && !kind_.is_drop_in());
}

void Pack::find_packed_records() {
  const KeptVersion kept{folder_, *base_};
  recognise_files(inputs_, entries_, kept,
                  Places::read(folder_, base_->revision).value_or(Places()), context_);
  try {
    kind_.check_listed(inputs_, entries_, kept, context_);
  } catch (const InputChanged& change) {
    fail<ConflictError>("{}. --append only adds rows. {}", change.what(), replace_advice());
  }
}

std::string Pack::difference_from_dataset() {
  if (base_->recipe != kind_.name()) {
    return fmt::format("it was packed as {}", printable(base_->recipe));
  }
  recorded_options(base_->options);  // Throws if they are damaged.
  const std::string flags = differing_flags(base_->options, context_.settings.recorded);
  if (!flags.empty()) return "it was packed with another " + flags;
  identify_inputs(base_.get());
  if (!std::ranges::equal(entries_, base_->inputs, {}, &InputEntry::name, &InputEntry::name)) {
    return "it was packed from other inputs";
  }
  if (places_.root != root_place()) return "it was packed with another --root";
  try {
    kind_.check_listed(inputs_, entries_, {folder_, *base_}, context_);
    const InputFile* const grown = Planner(inputs_, entries_, context_, range_).find_new_record();
    return grown != nullptr ? grown->name + " has rows that it lacks" : "";
  } catch (const InputChanged& change) {
    return change.what();
  }
}

SchemaPtr Pack::inherit(const Manifest& kept) {
  const auto refuse = [&](const std::string& how) {
    fail<ConflictError>("{} was packed {}, which --append cannot change. {}", folder_.name(), how,
                        replace_advice());
  };
  if (kept.recipe != kind_.name()) refuse("as " + printable(kept.recipe));
  const Settings& now = context_.settings =
      make_settings(kind_, options_, recorded_options(kept.options));
  Json fixed = Json::parse(kept.options);
  // Rows that were all put in named splits followed no rule, so one may still be chosen.
  if (std::ranges::none_of(kept.inputs, &std::string::empty, &InputEntry::split)) {
    for (const char* const key : {"validation", "test", "id_column"}) fixed.erase(key);
  }
  const std::string flags = differing_flags(dump(fixed), now.recorded, PackOption::kFixed);
  if (!flags.empty()) refuse("with another " + flags);
  const auto is_added = [&](std::string_view column) {
    return kind_.adds(*kept.schema, column, now);
  };
  arrow::FieldVector fields = kept.schema->fields();
  for (FieldPtr& field : fields) {
    if (is_added(field->name()) || refers_to_blobs(*field)) continue;
    const bool renamed = field->name().starts_with("input_") && is_added(field->name().substr(6));
    const std::string input_name = field->name().substr(renamed ? 6 : 0);
    if (const TypePtr declared = now.declared_type(input_name)) {
      field = arrow::field(field->name(), declared);
    }
    context_.csv_types[input_name].add(csv_type_of(field->type()->id()));
  }
  return arrow::schema(std::move(fields), kept.schema->metadata());
}

}  // namespace shardsmith
