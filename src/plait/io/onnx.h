#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "plait/core/tensor.h"

namespace plait::io {

// Writes an ONNX graph, node by node, in operator set 17.
class OnnxGraph {
 public:
  using Name = std::string;  // of a value; empty for an optional input that is left out
  using Names = std::vector<Name>;
  using Extent = std::variant<int64_t, std::string>;  // fixed, or free and named
  struct Attribute {
    std::string name;
    std::variant<int64_t, float, std::string, std::vector<int64_t>, const OnnxGraph*> value;
  };
  using Attributes = std::vector<Attribute>;

  // For the body of a loop. Its values get names that this graph does not use.
  OnnxGraph body() const;

  // A body's inputs and outputs need no name.
  Name input(Name name, DType dtype, const std::vector<Extent>& shape);
  void output(Name name, const Name& value, DType dtype, const std::vector<Extent>& shape);

  Name constant(const Tensor& values);
  Name integers(const std::vector<int64_t>& values) { return constant(asarray(values)); }
  template <Element T>
  Name scalar(T value) {
    return constant(copy_from(&value, 1, {}, dtype_of<T>));
  }

  Name operator()(const std::string& operation, const Names& inputs, const Attributes& attributes = {});
  Names with_results(size_t count, const std::string& operation, const Names& inputs,
                     const Attributes& attributes);

  // The bytes of a model file. Throws past the format's limit of 2 GiB.
  std::string model(const std::vector<std::pair<std::string, std::string>>& metadata) const;

 private:
  Name new_name();
  void add_node(const std::string& operation, const Names& inputs, const Names& results,
                const Attributes& attributes);
  std::string message() const;

  std::string fields_;
  std::shared_ptr<int64_t> names_given_ = std::make_shared<int64_t>(0);
};

// The number that stands for a type, as in a Cast.
int64_t onnx_type(DType dtype);

// Whether a file is there that has contents, and that `OnnxGraph::model` did not make.
bool holds_other_than_our_onnx(const std::filesystem::path& file);

}  // namespace plait::io
