#include "plait/io/onnx.h"

#include <limits>
#include <protozero/pbf_writer.hpp>

#include "plait/core/format.h"
#include "plait/io/file.h"

namespace plait::io {
namespace {

using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

// The fields of the messages in onnx.proto.
namespace model_field {
constexpr Tag kIrVersion = 1, kProducer = 2, kGraph = 7, kOperatorSet = 8, kMetadata = 14;
constexpr Tag kSetVersion = 2, kKey = 1, kValue = 2;
}  // namespace model_field
namespace graph_field {
constexpr Tag kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12;
}
namespace node_field {
constexpr Tag kInput = 1, kOutput = 2, kOperation = 4, kAttribute = 5;
}
namespace attribute_field {
constexpr Tag kName = 1, kFloat = 2, kInteger = 3, kText = 4, kGraph = 6, kIntegers = 8, kType = 20;
}
namespace tensor_field {
constexpr Tag kExtents = 1, kType = 2, kName = 8, kBytes = 9;
}
namespace value_field {
constexpr Tag kName = 1, kType = 2, kTensor = 1, kElement = 1, kShape = 2, kExtent = 1, kFixed = 1, kFree = 2;
}

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOperatorSet = 17;
// In the order of DType, and of the alternatives of an attribute.
constexpr int32_t kElementTypes[] = {9, 6, 7, 1, 11};
constexpr int32_t kAttributeTypes[] = {2, 1, 3, 7, 5};

void require_within_limit(size_t bytes) {
  if (bytes > std::numeric_limits<int32_t>::max()) fail("the model is larger than ONNX's limit of 2 GiB");
}

void declare_value(std::string& graph, Tag field, const std::string& name, DType dtype,
                   const std::vector<OnnxGraph::Extent>& shape) {
  pbf_writer fields(graph);
  pbf_writer value(fields, field);
  value.add_string(value_field::kName, name);
  pbf_writer type(value, value_field::kType);
  pbf_writer tensor(type, value_field::kTensor);
  tensor.add_int32(value_field::kElement, kElementTypes[static_cast<size_t>(dtype)]);
  pbf_writer extents(tensor, value_field::kShape);
  for (const OnnxGraph::Extent& extent : shape) {
    pbf_writer one(extents, value_field::kExtent);
    if (const auto* fixed = std::get_if<int64_t>(&extent)) one.add_int64(value_field::kFixed, *fixed);
    if (const auto* free = std::get_if<std::string>(&extent)) one.add_string(value_field::kFree, *free);
  }
}

}  // namespace

int64_t onnx_type(DType dtype) { return kElementTypes[static_cast<size_t>(dtype)]; }

OnnxGraph OnnxGraph::body() const {
  OnnxGraph inner;
  inner.names_given_ = names_given_;
  return inner;
}

OnnxGraph::Name OnnxGraph::new_name() { return formatted("v{}", (*names_given_)++); }

OnnxGraph::Name OnnxGraph::input(Name name, DType dtype, const std::vector<Extent>& shape) {
  if (name.empty()) name = new_name();
  declare_value(fields_, graph_field::kInput, name, dtype, shape);
  return name;
}

void OnnxGraph::output(Name name, const Name& value, DType dtype, const std::vector<Extent>& shape) {
  if (name.empty()) name = new_name();
  add_node("Identity", {value}, {name}, {});
  declare_value(fields_, graph_field::kOutput, name, dtype, shape);
}

OnnxGraph::Name OnnxGraph::constant(const Tensor& values) {
  const Tensor packed = values.compact_on(Device::cpu);
  const size_t bytes = packed.size() * size_of(packed.dtype());
  require_within_limit(fields_.size() + bytes);
  Name name = new_name();
  pbf_writer fields(fields_);
  pbf_writer tensor(fields, graph_field::kInitializer);
  for (const int64_t extent : packed.shape()) tensor.add_int64(tensor_field::kExtents, extent);
  tensor.add_int32(tensor_field::kType, kElementTypes[static_cast<size_t>(packed.dtype())]);
  tensor.add_string(tensor_field::kName, name);
  tensor.add_bytes(tensor_field::kBytes, reinterpret_cast<const char*>(packed.bytes()), bytes);
  return name;
}

OnnxGraph::Name OnnxGraph::operator()(const std::string& operation, const Names& inputs,
                                      const Attributes& attributes) {
  return with_results(1, operation, inputs, attributes)[0];
}

OnnxGraph::Names OnnxGraph::with_results(size_t count, const std::string& operation, const Names& inputs,
                                         const Attributes& attributes) {
  Names results;
  while (results.size() < count) results.push_back(new_name());
  add_node(operation, inputs, results, attributes);
  return results;
}

void OnnxGraph::add_node(const std::string& operation, const Names& inputs, const Names& results,
                         const Attributes& attributes) {
  using namespace attribute_field;
  pbf_writer fields(fields_);
  pbf_writer node(fields, graph_field::kNode);
  for (const Name& input : inputs) node.add_string(node_field::kInput, input);
  for (const Name& result : results) node.add_string(node_field::kOutput, result);
  node.add_string(node_field::kOperation, operation);
  for (const auto& [name, value] : attributes) {
    pbf_writer attribute(node, node_field::kAttribute);
    attribute.add_string(kName, name);
    attribute.add_enum(kType, kAttributeTypes[value.index()]);
    if (const auto* integer = std::get_if<int64_t>(&value)) attribute.add_int64(kInteger, *integer);
    if (const auto* number = std::get_if<float>(&value)) attribute.add_float(kFloat, *number);
    if (const auto* text = std::get_if<std::string>(&value)) attribute.add_string(kText, *text);
    if (const auto* graph = std::get_if<const OnnxGraph*>(&value))
      attribute.add_message(kGraph, (*graph)->message());
    if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
      for (const int64_t integer : *list) attribute.add_int64(kIntegers, integer);
    }
  }
}

std::string OnnxGraph::message() const {
  std::string graph = fields_;
  pbf_writer(graph).add_string(graph_field::kName, "plait");
  return graph;
}

std::string OnnxGraph::model(const std::vector<std::pair<std::string, std::string>>& metadata) const {
  std::string bytes;
  pbf_writer fields(bytes);
  fields.add_int64(model_field::kIrVersion, kIrVersion);
  fields.add_string(model_field::kProducer, "plait");
  fields.add_message(model_field::kGraph, message());
  pbf_writer(fields, model_field::kOperatorSet).add_int64(model_field::kSetVersion, kOperatorSet);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(fields, model_field::kMetadata);
    entry.add_string(model_field::kKey, key);
    entry.add_string(model_field::kValue, value);
  }
  require_within_limit(bytes.size());
  return bytes;
}

bool holds_other_than_our_onnx(const std::filesystem::path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return false;
  // After the version's tag and number: the producer's tag, length and name.
  constexpr std::string_view kProducer = "\x12\x05plait";
  const File file = File::open(path);
  const std::string start = file.read_exactly(std::min<int64_t>(file.size(), 2 + kProducer.size()));
  return !start.empty() && !(start.starts_with('\x08') && start.ends_with(kProducer));
}

}  // namespace plait::io
