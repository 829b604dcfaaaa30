#include "plait/tasks/training/role_fit.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "plait/ops/creation.h"
#include "plait/ops/random.h"
#include "plait/tasks/model/span_classifier.h"
#include "plait/tasks/training/tutor.h"

namespace plait {
namespace {

using Name = std::string data::Mention::*;
using Classes = SpanClassifier::Classes;
using RoleExamples = std::span<const RoleExample* const>;

// These keep the model under 6 MB, and the fit within seconds.
constexpr int64_t kMostRoleWeights = 1'000'000;
constexpr int64_t kMostKeys = 200'000;
constexpr size_t kMostSpans = 100'000;

// Chosen on the dev split of ATIS, with 50 to 4,478 training sentences.
constexpr float kPull = 1;  // of the weights towards their start
constexpr float kFirstRate = 0.2F;
constexpr int64_t kFewestPasses = 10;
constexpr int64_t kFewestSteps = 10'000;

struct Choice {
  std::vector<SpanFeatures::Feature> features;
  SparseVector vector;
  std::vector<int32_t> columns;
  int32_t right = 0;
};

int32_t column_of(const Classes& classes, const std::string& name) {
  return name.empty() ? 0 : classes.names.find(name) + 1;
}

Classes classes_of(RoleExamples examples, Name name, Classes classes) {
  for (const RoleExample* example : examples) {
    for (const data::Mention& mention : example->text->mentions) {
      if (!(mention.*name).empty()) classes.names.add(mention.*name);
      std::vector<int32_t>& columns = classes.columns[mention.label];
      if (const int32_t column = column_of(classes, mention.*name); std::ranges::count(columns, column) == 0)
        columns.push_back(column);
    }
  }
  return classes;
}

// Of the spans whose label leaves a choice.
std::vector<Choice> choices_in(RoleExamples examples, Name name, const Classes& classes, const Model& model) {
  size_t count = 0;
  for (const RoleExample* example : examples) count += example->text->mentions.size();
  const size_t stride = count / kMostSpans + 1;
  const bool has_intents = model.recipe.first_target(Per::sequence).has_value();
  std::vector<Choice> choices;
  for (size_t place = 0; const RoleExample* example : examples) {
    const data::RawText& text = *example->text;
    std::vector<LabelledExtent> extents;
    for (const data::Mention& mention : text.mentions)
      extents.push_back({mention.start, mention.end, mention.label});
    SpanFeatures features(model.tokenizer(text.text), extents, has_intents ? example->intent : "");
    const bool is_sampled = place++ % stride == 0;
    for (const data::Mention& mention : text.mentions) {
      if (const std::vector<int32_t>& columns = classes.columns.at(mention.label);
          is_sampled && columns.size() > 1)
        choices.push_back({features.next(), {}, columns, column_of(classes, mention.*name)});
      features.answer(mention.*name);
    }
  }
  return choices;
}

// With the keys and the weights of `earlier`, and zeros for the commonest of the other keys.
SpanClassifier untrained(Classes classes, std::span<const Choice> choices, const SpanClassifier* earlier) {
  const int64_t width = classes.names.size() + 1;
  std::unordered_map<int64_t, int64_t> counts;
  for (const Choice& choice : choices) {
    for (const SpanFeatures::Feature& feature : choice.features) ++counts[feature.key];
  }
  const std::vector<int64_t> kept =
      earlier != nullptr ? earlier->keys().to_vector<int64_t>() : std::vector<int64_t>();
  for (const int64_t key : kept) counts.erase(key);
  std::vector<std::pair<int64_t, int64_t>> ranked;
  for (const auto& [key, count] : counts) ranked.emplace_back(count, key);
  std::ranges::sort(ranked, std::greater());
  const int64_t most = std::min(kMostRoleWeights / width, kMostKeys);
  ranked.resize(std::min(std::ssize(ranked), std::max(most - std::ssize(kept), most / 4)));

  std::vector<int64_t> keys = kept;
  for (const auto& [count, key] : ranked) keys.push_back(key);
  std::ranges::sort(keys);
  std::vector<float> table(keys.size() * width);
  for (int64_t row = 0; row < std::ssize(kept); ++row) {
    const int64_t old_width = earlier->table().shape(1);
    std::copy_n(earlier->table().data<float>() + row * old_width, old_width,
                &table[(std::ranges::lower_bound(keys, kept[row]) - keys.begin()) * width]);
  }
  return {std::move(classes), asarray(keys), asarray(table, {std::ssize(keys), width})};
}

// Stochastic gradient descent on the log loss. The pull on a row is shared out among the spans that use it.
void descend(const SpanClassifier& classifier, std::span<const Choice> choices, const Tensor& key) {
  const int64_t width = classifier.table().shape(1);
  const std::vector<float> start = classifier.table().to_vector<float>();
  auto* table = classifier.table().mutable_data<float>();
  std::vector<float> uses(classifier.keys().size());
  for (const Choice& choice : choices) {
    for (const SparseEntry& entry : choice.vector) ++uses[entry.index];
  }
  const int64_t count = std::ssize(choices);
  const int64_t passes = std::max(kFewestPasses, kFewestSteps / count);
  for (int64_t pass = 0, left = passes * count; pass < passes; ++pass) {
    for (const int64_t index : random::permutation(random::fold_in(key, pass), count).to_vector<int64_t>()) {
      const Choice& choice = choices[index];
      const float step = kFirstRate * static_cast<float>(rate(left--, passes * count));
      std::vector<float> errors = classifier.probabilities(choice.vector, choice.columns);
      errors[std::ranges::find(choice.columns, choice.right) - choice.columns.begin()] -= 1;
      for (const auto& [row, value] : choice.vector) {
        const float pull = kPull / uses[row];
        for (size_t place = 0; place < errors.size(); ++place) {
          const int64_t at = row * width + choice.columns[place];
          table[at] -= step * (errors[place] * value + pull * (table[at] - start[at]));
        }
      }
    }
  }
}

std::shared_ptr<const SpanClassifier> fit(RoleExamples examples, Name name, const Model& model,
                                          std::shared_ptr<const SpanClassifier> earlier) {
  const auto has_a_name = [&](const RoleExample* example) {
    return std::ranges::any_of(example->text->mentions,
                               [&](const data::Mention& mention) { return !(mention.*name).empty(); });
  };
  if (std::ranges::none_of(examples, has_a_name)) return earlier;
  const Classes classes = classes_of(examples, name, earlier ? earlier->classes() : Classes());
  std::vector<Choice> choices = choices_in(examples, name, classes, model);
  auto classifier = std::make_shared<const SpanClassifier>(untrained(classes, choices, earlier.get()));
  for (Choice& choice : choices) choice.vector = classifier->vector_of(std::exchange(choice.features, {}));
  if (!choices.empty()) descend(*classifier, choices, random::key(model.recipe.training.seed, kRolesStream));
  return classifier;
}

}  // namespace

void fit_roles(const Setup& setup, Model& model, const data::Corpus* left_out) {
  std::unordered_set<const data::RawText*> others;
  for (int64_t sequence = 0; left_out != nullptr && sequence < left_out->size(); ++sequence)
    others.insert(left_out->text_of(sequence));
  std::vector<const RoleExample*> examples;
  for (const RoleExample& example : setup.role_examples) {
    if (!others.contains(example.text.get())) examples.push_back(&example);
  }
  const Model* earlier = setup.tutor != nullptr ? &setup.tutor->teacher() : setup.origin.get();
  model.roles = fit(examples, &data::Mention::role, model, earlier != nullptr ? earlier->roles : nullptr);
  model.groups = fit(examples, &data::Mention::group, model, earlier != nullptr ? earlier->groups : nullptr);
}

}  // namespace plait
