#include "plait/recipe/network_inputs.h"

#include "plait/ops/creation.h"

namespace plait {

int64_t size_of(Feature feature, const Vocabularies& vocabularies) {
  switch (feature) {
    case Feature::word:
      return vocabularies.fields[kWordsField].size();
    case Feature::shape:
      return vocabularies.shapes.size();
    case Feature::characters:
      return vocabularies.characters.size();
    case Feature::vector:
      return vocabularies.vector_words.size();
    case Feature::subwords:
      return vocabularies.subwords ? vocabularies.subwords->size() : 0;
    case Feature::value_marks:
      return text::KnownValues::kMarksPerList * std::ssize(vocabularies.value_lists);
    default:
      return 0;
  }
}

NetworkInputs::NetworkInputs(FunctionRef<bool(Feature)> reads, const Vocabularies& vocabularies) {
  for (size_t index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    if (!reads(feature) && (feature != Feature::word || reads(Feature::pieces))) continue;
    deploy::Signature::Input input{.name = kFeatureNames[index], .by_word = true};
    if (feature == Feature::characters) {
      input.space = signature_.spaces.size();
      signature_.spaces.push_back({"characters", "character_counts", deploy::kTokens});
    } else if (feature == Feature::subwords) {
      input.space = signature_.spaces.size();
      signature_.spaces.push_back({"subwords", "subword_counts", deploy::kTokens});
    } else if (feature == Feature::pieces) {
      input = {input.name, signature_.spaces.size()};
      signature_.spaces.push_back({"pieces", "piece_counts", deploy::kSequences});
    } else if (feature == Feature::first_piece) {
      input.by_word = false;
    } else if (feature == Feature::value_marks) {
      input = {input.name, deploy::kTokens, {size_of(feature, vocabularies)}, DType::float32};
    }
    features_.push_back(feature);
    signature_.inputs.push_back(input);
  }
}

deploy::Arguments NetworkInputs::arguments_of(const Batch& batch) const {
  deploy::Arguments arguments{std::vector(signature_.spaces.size() - 1, no_rows_), Tensors(features_.size())};
  arguments.layouts[0] = batch.layout;
  for (size_t input = 0; input < features_.size(); ++input) {
    const std::optional<Ragged>& given = batch[features_[input]];
    if (!given) continue;
    arguments.layouts[signature_.inputs[input].space - 1] = given->layout();
    arguments.values[input] = given->values();
  }
  return arguments;
}

Batch NetworkInputs::batch_of(const deploy::Arguments& arguments) const {
  Batch batch{.layout = arguments.layouts[0]};
  for (size_t input = 0; input < features_.size(); ++input)
    batch[features_[input]] =
        Ragged(arguments.values[input], arguments.layouts[signature_.inputs[input].space - 1]);
  return batch;
}

Batch NetworkInputs::empty_batch() const {
  deploy::Arguments arguments;
  arguments.layouts.resize(signature_.spaces.size() - 1);
  for (const deploy::Signature::Input& input : signature_.inputs)
    arguments.values.push_back(zeros(Shape{0} + input.row, input.dtype));
  return batch_of(arguments);
}

}  // namespace plait
