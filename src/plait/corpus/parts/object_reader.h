#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "plait/corpus/parts/basic_reader.h"
#include "plait/corpus/parts/schema.h"
#include "plait/io/value.h"

namespace plait::corpus {

// The records of a file as values: lines of JSON, the items of a list, or the rows of a table.
class Items {
 public:
  virtual ~Items() = default;

  // False at the end.
  virtual bool next(io::Value& item) = 0;
  // Of the last item.
  virtual int64_t line() const = 0;
  // After it.
  virtual io::Place place() const = 0;
  virtual bool can_resume() const { return true; }
  // What a bookmark must keep for them.
  virtual std::any syntax() const { return {}; }
  virtual void tell(Account& /*account*/) const {}
};

// How an annotation tool's export differs from plait's own objects.
struct Tool {
  using Warn = std::function<void(std::string_view problem)>;

  // Rewrites an item as an object with usual keys. False if it is no example.
  std::function<bool(io::Value& item, const ReadOptions& options, const Warn& warn)> prepare;
  Schema::Keys keys = Schema::Keys::tool;
  Unit unit = Unit::code_points;
  std::string_view without_examples;  // the error where no item is one
};

std::unique_ptr<Reader> read_objects(const Source& source, std::unique_ptr<Items> items, const Tool& tool);

}  // namespace plait::corpus
