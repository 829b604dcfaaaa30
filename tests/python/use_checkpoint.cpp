// Uses a pretrained encoder as a C++ program would, for encoder_test.py and hub_test.py.
//   embed NAME TEXT...      writes the sentence embeddings, as safetensors
//   classify NAME ID...     writes what the classifier is, on a line of JSON, and then its scores likewise

#include <iostream>

#include "plait/io/json.h"
#include "plait/io/safetensors.h"
#include "plait/ops/linear.h"
#include "plait/ops/sequences.h"
#include "plait/pretrained/hub.h"
#include "plait/pretrained/text_encoder.h"

namespace plait::pretrained {
namespace {

Tensor classify(const std::string& name, const std::vector<std::string>& words) {
  std::vector<int64_t> ids;
  for (const std::string& word : words) ids.push_back(std::stoll(word));
  const Checkpoint checkpoint = read_checkpoint(find_checkpoint(name));
  if (!checkpoint.classifier) throw std::runtime_error("it has no classifier");
  const Classifier& classifier = *checkpoint.classifier;
  std::cout << io::to_json(io::Value::Table{{"labels", io::Value::list_of(classifier.labels)},
                                            {"problem", static_cast<int>(classifier.problem)}})
            << '\n';

  nn::Context context;
  const Ragged rows =
      nn::Encoder(checkpoint.options, checkpoint.body)({asarray(ids), {std::ssize(ids)}}, context);
  Tensor scores = classifier.of == Classifier::Of::tokens ? rows.values() : first_rows(rows);
  for (const DenseLayer& layer : classifier.layers)
    scores = linear(scores, layer.weight, layer.bias, layer.activation);
  return scores;
}

Tensor run(std::string_view action, const std::string& name, const std::vector<std::string>& words) {
  return action == "embed" ? TextEncoder(name).embed(words) : classify(name, words);
}

}  // namespace
}  // namespace plait::pretrained

int main(int count, char** arguments) try {
  if (count < 3) throw std::runtime_error("expected an action and a name");
  const plait::Tensor result =
      plait::pretrained::run(arguments[1], arguments[2], {arguments + 3, arguments + count});
  std::cout << plait::io::to_safetensors({{"result", result}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
