#include "plait/recipe/training_recipe.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/nn/selecting.h"
#include "plait/recipe/layer_types.h"

namespace plait {
namespace {

using io::Settings;

constexpr int64_t kMaxCount = 1'000'000'000;
constexpr io::NumberRange kShare = {.least = 0, .most = 1};
constexpr io::NumberRange kNotNegative = {.least = 0};

void parse_budget(Settings settings, TrainingRecipe& training) {
  settings.allow({"seed", "minibatch", "epochs", "epoch_tokens", "min_steps", "max_epochs", "min_epoch_steps",
                  "min_tag_steps", "max_intent_epochs", "hold_out", "min_held_out", "folds", "keep",
                  "calibrate", "frozen", "frozen_layers", "one_fold_for_tags", "min_steps_without_intents"});
  training.seed = settings.integer("seed", {0}, training.seed);
  training.minibatch = settings.integer("minibatch", {1, kMaxCount}, training.minibatch);
  training.epochs = settings.integer("epochs", {1, kMaxCount}, training.epochs);
  training.epoch_tokens = settings.integer("epoch_tokens", {0, kMaxCount}, 0);
  training.min_steps = settings.integer("min_steps", {0, kMaxCount}, 0);
  training.max_epochs = settings.integer("max_epochs", {0, kMaxCount}, 0);
  training.min_epoch_steps = settings.integer("min_epoch_steps", {0, kMaxCount}, 0);
  training.min_tag_steps = settings.integer("min_tag_steps", {0, kMaxCount}, 0);
  training.max_intent_epochs = settings.integer("max_intent_epochs", {0, kMaxCount}, 0);
  training.min_held_out = settings.integer("min_held_out", {0, kMaxCount}, 0);
  training.folds = settings.integer("folds", {0, TrainingRecipe::kMostFolds}, 0);
  if (training.folds == 1) settings.reject("folds", "'folds' must be at least 2, or 0 for none");
  training.hold_out = settings.number("hold_out", {.least = 0, .most = 0.5}, 0);
  training.keeps_best = settings.choice("keep", {"last", "best"}, "last") == 1;
  training.calibrates = settings.flag("calibrate", false);
  // A fallback would enter the stored recipe, which would then differ from that of an older checkpoint.
  if (settings.has("frozen")) training.frozen = {settings.where("frozen"), {settings.texts("frozen")}};
  training.one_fold_for_tags = settings.has("one_fold_for_tags") && settings.flag("one_fold_for_tags", false);
  if (settings.has("min_steps_without_intents"))
    training.min_steps_without_intents = settings.integer("min_steps_without_intents", {0, kMaxCount});
  if (settings.has("frozen_layers")) training.frozen_layers = settings.integer("frozen_layers", {0});
}

AugmentRecipe parse_augment(Settings settings) {
  settings.allow({"word_dropout", "swap", "swap_needs_intents", "value_dropout", "lower_case"});
  return {settings.number("word_dropout", kNotNegative, 0), settings.number("swap", kShare, 0),
          settings.number("value_dropout", kShare, 0), settings.number("lower_case", kShare, 0),
          settings.has("swap_needs_intents") && settings.flag("swap_needs_intents", false)};
}

using OptimizerMaker = std::function<std::unique_ptr<optim::Optimizer>(NamedTensors, optim::StepOptions)>;

template <class Optimizer, class Options>
OptimizerMaker maker_of(const Options& options) {
  return [options](NamedTensors parameters, optim::StepOptions step) {
    return std::make_unique<Optimizer>(std::move(parameters), options, std::move(step));
  };
}

void allow_with_common_keys(const Settings& settings, io::Names keys) {
  keys.insert(keys.end(), {"type", "learning_rate", "schedule", "warmup", "decay", "max_norm", "average",
                           "lazy", "groups"});
  settings.allow(keys);
}

OptimizerMaker parse_adam(Settings& settings, bool decays) {
  io::Names keys = {"beta1", "beta2", "epsilon"};
  if (decays) keys.emplace_back("weight_decay");
  allow_with_common_keys(settings, keys);
  optim::AdamWOptions options;
  options.learning_rate = settings.number("learning_rate", kPositive, options.learning_rate);
  options.beta1 = settings.number("beta1", kBelowOne, options.beta1);
  options.beta2 = settings.number("beta2", kBelowOne, options.beta2);
  options.epsilon = settings.number("epsilon", kPositive, options.epsilon);
  options.weight_decay = decays ? settings.number("weight_decay", kNotNegative, options.weight_decay) : 0;
  return maker_of<optim::AdamW>(options);
}

OptimizerMaker parse_sgd(Settings& settings) {
  allow_with_common_keys(settings, {"momentum", "nesterov"});
  optim::SGDOptions options;
  options.learning_rate = settings.number("learning_rate", kPositive, options.learning_rate);
  options.momentum = settings.number("momentum", kBelowOne, options.momentum);
  options.nesterov = settings.flag("nesterov", options.nesterov);
  return maker_of<optim::SGD>(options);
}

OptimizerMaker parse_fsadagrad(Settings& settings) {
  allow_with_common_keys(settings, {"momentum", "momentum_tokens", "variance_time_constant", "clip"});
  optim::FSAdagradOptions options;
  options.learning_rate = settings.number("learning_rate", kPositive, options.learning_rate);
  options.momentum = settings.number("momentum", kBelowOne, options.momentum);
  options.momentum_tokens = settings.number("momentum_tokens", kPositive, options.momentum_tokens);
  options.variance_time_constant =
      settings.number("variance_time_constant", kPositive, options.variance_time_constant);
  options.clip = settings.number("clip", kPositive, options.clip);
  return maker_of<optim::FSAdagrad>(options);
}

OptimizerMaker parse_formula(Settings& settings) {
  const io::Names types = {"adam", "adamw", "sgd", "fsadagrad"};
  const std::string& type = types[settings.choice("type", types, "adam")];
  if (type == "sgd") return parse_sgd(settings);
  return type == "fsadagrad" ? parse_fsadagrad(settings) : parse_adam(settings, type == "adamw");
}

struct ScheduleRecipe {
  enum Kind : uint8_t { constant, exponential, linear, cosine };

  Kind kind = constant;
  double warmup = 0;  // a share of the steps
  double decay = 1;   // for each epoch

  optim::Schedule for_plan(const Plan& plan) const {
    if (kind == constant) return optim::constant_schedule();
    if (kind == exponential) return optim::exponential_schedule(decay, plan.epoch_steps);
    const auto warmup_steps = static_cast<int64_t>(warmup * static_cast<double>(plan.steps()));
    return (kind == linear ? optim::linear_schedule : optim::cosine_schedule)(plan.steps(), warmup_steps, 0);
  }
};

ScheduleRecipe parse_schedule(Settings& settings) {
  ScheduleRecipe schedule{static_cast<ScheduleRecipe::Kind>(
      settings.choice("schedule", {"constant", "exponential", "linear", "cosine"}, "constant"))};
  if (schedule.kind >= ScheduleRecipe::linear) {
    schedule.warmup = settings.number("warmup", kBelowOne, 0);
  } else if (settings.has("warmup")) {
    settings.reject("warmup", "'warmup' needs the schedule 'linear' or 'cosine'");
  }
  if (schedule.kind == ScheduleRecipe::exponential) {
    schedule.decay = settings.number("decay", {.least = 0, .most = 1, .open_below = true});
  } else if (settings.has("decay")) {
    settings.reject("decay", "'decay' needs the schedule 'exponential'");
  }
  return schedule;
}

// An average over more than the last tenth of a run would be dragged down by its untrained start.
double slowest_average(const Plan& plan) {
  return 1 - 10 / std::max(static_cast<double>(plan.steps()), 11.0);
}

optim::Group parse_group(Settings& settings, bool decays) {
  settings.allow({"names", "roles", "rate_factor", "weight_decay"});
  optim::Group group;
  if (settings.has("names")) group.parameters.names = settings.texts("names");
  for (const std::string& role : settings.has("roles") ? settings.texts("roles") : io::Names()) {
    try {
      group.parameters.roles.push_back(parse_role(role));
    } catch (const Error& error) {
      settings.reject("roles", error.what());
    }
  }
  if (group.parameters.names.empty() && group.parameters.roles.empty())
    settings.reject({}, "a group needs 'names' or 'roles'");
  if (settings.has("rate_factor")) group.rate_factor = settings.number("rate_factor", kNotNegative);
  if (settings.has("weight_decay")) group.weight_decay = settings.number("weight_decay", kNotNegative);
  if (group.weight_decay && !decays)
    settings.reject("weight_decay", "'weight_decay' needs the optimizer 'adamw'");
  if (!group.rate_factor && !group.weight_decay)
    settings.reject({}, "a group needs 'rate_factor' or 'weight_decay'");
  return group;
}

void parse_optimizer(Settings settings, TrainingRecipe& training) {
  const OptimizerMaker make = parse_formula(settings);
  const ScheduleRecipe schedule = parse_schedule(settings);
  const double max_norm = settings.number("max_norm", kNotNegative, 0);
  const double average = settings.number("average", kBelowOne, 0);
  const bool lazy = settings.flag("lazy", false);
  std::vector<optim::Group> groups;
  for (Settings& group : settings.has("groups") ? settings.tables("groups") : std::vector<Settings>()) {
    groups.push_back(parse_group(group, settings.text("type") == "adamw"));
    training.groups.push_back({group.where("names"), groups.back().parameters});
  }
  training.schedule_spans_the_run = schedule.kind >= ScheduleRecipe::linear;
  training.make_optimizer = [=, planned = training.schedule_spans_the_run](
                                NamedTensors parameters, const Plan& plan, NamedRoles roles) {
    const double decay = planned ? std::min(average, slowest_average(plan)) : average;
    return make(std::move(parameters), {.schedule = schedule.for_plan(plan),
                                        .max_norm = max_norm,
                                        .average_decay = decay,
                                        .lazy = lazy,
                                        .groups = groups,
                                        .roles = std::move(roles)});
  };
}

}  // namespace

void TrainingRecipe::require_fits(const nn::Module& network) const {
  const NamedRoles variables = nn::roles_of(network);
  try {
    frozen.selection.require_names_among(frozen.where, variables);
    for (const auto& [where, selection] : groups) selection.require_names_among(where, variables);
  } catch (const Error& error) {
    throw FileError(error.what());
  }
  const auto is_frozen = [&](const NamedTensor& each) {
    return frozen.selection.takes(each.name, Role::other);
  };
  if (!frozen.selection.names.empty() && std::ranges::all_of(network.parameters(), is_frozen))
    fail<FileError>("{}: 'frozen' leaves nothing to train", frozen.where);
}

TrainingRecipe parse_training(Settings& root) {
  TrainingRecipe training;
  parse_budget(root.table("training"), training);
  training.augment = parse_augment(root.table("augment"));
  parse_optimizer(root.table("optimizer"), training);
  return training;
}

}  // namespace plait
