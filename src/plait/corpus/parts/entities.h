#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/reader.h"
#include "plait/io/value.h"

namespace plait::corpus {

// What offsets count. `composed` is the code points that the text has in Unicode's form NFC.
enum class Unit : uint8_t { code_points, utf16, utf8, composed };

// Empty for empty text.
std::optional<Unit> unit_named(std::string_view name);

// Whether a list's item is an entity in any tool's spelling, and whether it also says where it stands.
bool looks_like_entity(const io::Value& item);
bool has_offsets(const io::Value& item);

// Reads the entities of one file, and finds out from them what its offsets count.
class EntityReader {
 public:
  // `usual` is the unit of the tool that wrote the file. `options` must outlive this.
  explicit EntityReader(const ReadOptions& options, Unit usual = Unit::code_points);

  // With offsets in code points. One that has no offsets is looked for in the text.
  std::vector<data::Entity> read(std::span<const io::Value> items, std::string_view text, int64_t line);

  // One sentence may fit another unit by chance, so most of the evidence is weighed at the end of the file.
  struct Doubt {
    int64_t line = 0;
    std::string problem;
  };
  std::optional<Doubt> doubt() const;
  // Says so if the entities proved another unit. Else empty.
  std::string note() const;

  struct Mention;
  class Ruler;

 private:
  struct Evidence {
    int64_t in_favour = 0, against = 0;
    Doubt first;
  };

  Unit choose_unit(std::span<const Mention> mentions, const Ruler& ruler, int64_t line);
  void weigh(std::span<const Mention> mentions, const Ruler& ruler, Unit unit, int64_t line);

  const ReadOptions& options_;
  std::optional<Unit> given_;
  Unit usual_;
  std::optional<Unit> proven_;
  std::array<Evidence, 4> evidence_;  // for each unit, against code points
};

// Keeps the first of entities that have the same place and label.
void drop_duplicates(std::vector<data::Entity>& entities);
// Keeps the longest of entities that overlap, and returns how many it dropped.
int64_t drop_overlaps(std::vector<data::Entity>& entities);

}  // namespace plait::corpus
