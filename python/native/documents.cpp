// Reports and predictions as dicts and lists.

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "python/native/corpus_arguments.h"

namespace plait::python {
namespace {

// A document repeats a few keys many times. Each is decoded and hashed once, and its dicts share it.
class DocumentConverter {
 public:
  nb::object operator()(const io::Value& value) {
    if (const auto* text = value.as<std::string>()) return to_python(*text);
    if (const auto* number = value.as<double>()) return to_python(*number);
    if (const auto* table = value.as<io::Value::Table>()) {
      nb::dict members;
      for (const auto& [key, member] : *table) members[key_for(key)] = (*this)(member);
      return members;
    }
    if (const auto* list = value.as<io::Value::List>()) {
      nb::list items;
      for (const io::Value& item : *list) items.append((*this)(item));
      return items;
    }
    if (const auto* integer = value.as<int64_t>()) return to_python(*integer);
    if (const auto* flag = value.as<bool>()) return to_python(*flag);
    return nb::none();
  }

 private:
  static constexpr size_t kMostKeys = 24;
  using Key = std::pair<std::string_view, nb::object>;

  nb::object key_for(const std::string& name) {
    if (const auto known = std::ranges::find(keys_, name, &Key::first); known != keys_.end())
      return known->second;
    return keys_.size() < kMostKeys ? keys_.emplace_back(name, to_python(name)).second : to_python(name);
  }

  std::vector<Key> keys_;
};

}  // namespace

nb::object Convert<io::Value>::to(const io::Value& value) { return DocumentConverter()(value); }

}  // namespace plait::python
