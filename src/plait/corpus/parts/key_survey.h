#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/tags.h"
#include "plait/io/value.h"

namespace plait::corpus {

// What a value is made of. The first three may be a list, or text with spaces between its items.
enum class Shape : uint8_t {
  words,
  span_tags,
  numbers,
  entities,
  scores,  // an object from classes to numbers or flags
  slots,   // an object from labels to texts
  other,
};

// What one key holds in a sample of objects.
struct KeySurvey {
  struct Cell {
    size_t object = 0;
    int64_t items = 0;
    size_t hash = 0;  // of its value; 0 if that is empty
  };

  std::string name;
  Meaning meaning;
  std::vector<Cell> cells;
  TagSet items;  // the first distinct words of its values
  std::array<int64_t, 7> shapes{};
  int64_t filled = 0;  // values that are not null or empty
  int64_t distinct = 0;
  int64_t lists = 0;
  int64_t words = 0, bytes = 0;
  int64_t phrases = 0;       // items of lists that hold a space
  int64_t aligned = 0;       // values with an item for each token
  bool has_numbers = false;  // that are not in quotes

  int64_t count(Shape shape) const { return shapes[static_cast<size_t>(shape)]; }
  bool mostly(Shape shape) const { return 2 * count(shape) > filled; }
  bool holds_lists() const { return 2 * lists > filled && !mostly(Shape::other) && !mostly(Shape::entities); }
  bool is_aligned() const { return filled > 0 && 10 * aligned >= 9 * filled; }
  bool repeats() const { return distinct < filled; }
  bool could_be_classes() const;
  // How much it says, which is most for sentences.
  double weight() const;
  // Whether some object has both keys.
  bool meets(const KeySurvey& other) const;
  // Whether it gives the other's values again, as they are or as numbers.
  bool mirrors(const KeySurvey& other) const;
};

// In the order in which they first appear.
std::vector<KeySurvey> survey_keys(std::span<const io::Value* const> sample);
// Sets `aligned`, by the tokens of each object, or else by the words of its text.
void count_aligned(std::span<KeySurvey> keys, std::span<const io::Value* const> sample,
                   std::span<const std::string> token_keys, std::span<const std::string> text_keys);

}  // namespace plait::corpus
