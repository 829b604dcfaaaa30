#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plait/io/input.h"
#include "plait/io/value.h"

namespace plait::io {

// Streams the items of a JSON document's outermost lists, so that an export of any size takes the memory of
// one item. What stands outside those lists is checked and passed over.
class JsonItems {
 public:
  // With `whole`, an object at the top is itself an item, as in a file of objects one after another.
  enum class TopObjects : uint8_t { entered, whole };

  explicit JsonItems(Input input, TopObjects top_objects = TopObjects::entered);

  // False at the end.
  bool next(Value& item);

  const std::string& name() const { return input_.name(); }
  int64_t position() const { return input_.position(); }
  // The keys that lead to the last item's list.
  const std::vector<std::string>& keys() const { return keys_; }
  // Where the last item starts, or its number in its list while the file has had only one line.
  int64_t line() const { return item_line_; }

 private:
  static constexpr int kEnd = -1;

  int peek();
  void expect(char wanted, std::string_view description);
  void enter_or_pass();
  size_t measure_value();
  Value take_value(int64_t line);
  Value take_item();

  Input input_;
  TopObjects top_objects_;
  std::vector<std::string> keys_;  // one for each open object
  bool in_list_ = false;
  bool is_first_ = true;  // in the innermost open list or object
  int64_t line_ = 1;
  int64_t items_ = 0;
  int64_t item_line_ = 0;
};

}  // namespace plait::io
