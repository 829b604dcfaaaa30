// Parameter groups and frozen parameters.

#include "plait/nn/basic.h"
#include "plait/nn/differentiate.h"
#include "plait/nn/recurrence.h"
#include "plait/nn/selecting.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"
#include "plait/optim/optimizer.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace plait::optim {
namespace {

using namespace plait::testing;

class Groups : public OnDevice {
 protected:
  // More than a launch takes, of both types. Every third has a gradient of only some rows.
  static constexpr int kCount = 60;

  static NamedTensors tree(uint32_t seed, bool as_gradients) {
    NamedTensors leaves;
    for (int i = 0; i < kCount; ++i) {
      const Tensor values =
          here(sample(seed + i, {3, 11}, -1, 1, i % 7 == 0 ? DType::float32 : DType::float64));
      leaves.push_back({(i % 2 == 0 ? "low." : "lower.") + std::to_string(i),
                        as_gradients && i % 3 == 0 ? spread_rows(values, asarray({2, 0, 2}), 3) : values});
    }
    return leaves;
  }

  // `alone(i, parameters, step)` makes the plain optimizer that parameter i must follow.
  template <class Alone>
  static void expect_as_separate(Optimizer& together, const NamedTensors& parameters, bool lazy,
                                 const Alone& alone) {
    const NamedTensors expected = tree(0, false);
    for (const uint32_t seed : {100, 200}) together.step(tree(seed, true), 3);
    const NamedTensors gradients[] = {tree(100, true), tree(200, true)};
    for (int i = 0; i < kCount; ++i) {
      auto optimizer = alone(i, NamedTensors{expected[i]}, StepOptions{.lazy = lazy});
      for (const NamedTensors& each : gradients) optimizer.step({each[i]}, 3);
      EXPECT_TRUE(SameBits(parameters[i].value, expected[i].value)) << i;
    }
  }
};

TEST_P(Groups, EachSettingComesFromTheLastGroupThatHasIt) {
  for (const bool lazy : {false, true}) {
    const NamedTensors parameters = tree(0, false);
    NamedRoles roles;
    for (int i = 0; i < kCount; ++i)
      roles.push_back({parameters[i].name, i % 5 == 0 ? Role::bias : Role::weight});
    AdamW together(parameters, {.learning_rate = 0.1, .weight_decay = 0.5},
                   {.lazy = lazy,
                    .groups = {{{.names = {"low"}}, 0.5, 0.25},
                               {.parameters = {.roles = {Role::bias}}, .weight_decay = 0}},
                    .roles = roles});
    expect_as_separate(
        together, parameters, lazy, [](int i, const NamedTensors& own, const StepOptions& step) {
          const double decay = i % 2 == 0 ? 0.25 : 0.5;
          return AdamW(
              own, {.learning_rate = i % 2 == 0 ? 0.05 : 0.1, .weight_decay = i % 5 == 0 ? 0 : decay}, step);
        });
  }
}

TEST_P(Groups, TheCountersOfFSAdagradAdvanceOnceInAStep) {
  const NamedTensors parameters = tree(0, false);
  FSAdagrad together(parameters, {.learning_rate = 0.1}, {.groups = {{{.names = {"low"}}, 0.5}}});
  expect_as_separate(together, parameters, false,
                     [](int i, const NamedTensors& own, const StepOptions& step) {
                       return FSAdagrad(own, {.learning_rate = i % 2 == 0 ? 0.05 : 0.1}, step);
                     });
}

TEST_P(Groups, ShareOneClippingNormAndLeaveTheStateAsItIs) {
  const NamedTensors p{{"a", here(zeros({1}))}, {"b", here(zeros({1}))}};
  SGD optimizer(p, {.learning_rate = 1}, {.max_norm = 1, .groups = {{{.names = {"b"}}, 10}}});
  optimizer.load_state(SGD(p).state());
  optimizer.step({{"a", here(full({1}, 3))}, {"b", here(full({1}, 4))}});
  EXPECT_TRUE(Near(concatenate(leaves(p)), {-0.6, -8}, 1e-6));
}

PLAIT_ON_BOTH_DEVICES(Groups);

TEST(Group, MistakesAreErrors) {
  const auto with = [](const Group& group) {
    return
        [group] { Adam({{"encoder.bias", ones({1})}, {"head.bias", ones({1})}}, {}, {.groups = {group}}); };
  };
  EXPECT_THAT(with({{.names = {"enc"}}, 2}), FailsWith("Adam", "'enc'", "'encoder', 'head'"));
  EXPECT_THAT(with({{.names = {"head.weight.x"}}, 2}), FailsWith("there are 'head.bias'"));
  EXPECT_THAT(with({{.roles = {Role::bias}}, 2}), FailsWith("no role", "encoder.bias"));
  EXPECT_THAT(with({.rate_factor = -1}), FailsWith("rate_factor", "-1"));
  EXPECT_THAT(with({.weight_decay = 0.1}), FailsWith("only AdamW"));
}

class Freezing : public ::testing::Test {
 protected:
  nn::ModelGradients gradients_of(const nn::Layer& model) const {
    nn::Context context;
    return nn::value_and_grad(model, context, [&](nn::Context& inner) -> Tensors {
      return {sum(square(model(x_, inner).values()))};
    });
  }

  void expect_gradients_among(const nn::Layer& model, const NamedTensors& all, size_t count) const {
    const NamedTensors found = gradients_of(model).gradients;
    ASSERT_EQ(found.size(), count);
    for (const auto& [name, gradient] : found) EXPECT_TRUE(Near(gradient, *find(all, name))) << name;
  }

  const Ragged x_{sample(1, {5, 4}), {2, 3}};
};

TEST_F(Freezing, LowerLayersCostNoBackwardPass) {
  struct Stack : nn::Layer {
    Ragged operator()(const Ragged& x, nn::Context& context) const override {
      const Tensor middle = (*lower)(x.values(), context);
      lower_is_followed = middle.tracer() != nullptr;
      return x.with((*upper)(middle, context));
    }
    std::shared_ptr<nn::Dense> lower = add_part("lower", std::make_shared<nn::Dense>(3));
    std::shared_ptr<nn::Dense> upper = add_part("upper", std::make_shared<nn::Dense>(2));
    mutable bool lower_is_followed = false;
  } model;
  model.build(random::key(1), x_, DType::float64);
  const NamedTensors all = gradients_of(model).gradients;
  {
    const nn::Freeze freeze(model, {.names = {"lower"}});
    expect_gradients_among(model, all, 2);
    EXPECT_FALSE(model.lower_is_followed);
    EXPECT_EQ(model.state().size(), 4);
    const Adam optimizer(model.parameters(), {},
                         {.groups = {{{.names = {"lower"}}, 2}}, .roles = nn::roles_of(model)});
    EXPECT_EQ(find(optimizer.state(), "first_moment.lower.weight"), nullptr);
    {
      const nn::Freeze more(model, {.roles = {Role::bias}});
    }
    EXPECT_EQ(model.parameters().size(), 2);
  }
  expect_gradients_among(model, all, 4);
  EXPECT_TRUE(model.lower_is_followed);
  EXPECT_THAT([&] { nn::Freeze(model, {.names = {"middle"}}); }, FailsWith("freeze", "'middle'"));
}

// Both halves of this cell have the same shapes, so only their names tell the recordings apart.
TEST_F(Freezing, ACompiledCellFollowsEachChange) {
  nn::GRU model(4);
  model.build(random::key(1), x_, DType::float64);
  const NamedTensors all = gradients_of(model).gradients;
  for (const char* half : {"cell.input", "cell.recurrent"}) {
    const nn::Freeze freeze(model, {.names = {half}});
    expect_gradients_among(model, all, 2);
  }
}

}  // namespace
}  // namespace plait::optim
