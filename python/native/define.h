#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "python/native/convert.h"

// Defines Python functions from a signature and a C++ function:
//
//   scope.def("softmax(x, axis=-1)", "The docstring.", softmax);
//
// Annotations come from the C++ types, unless the signature spells them out. The function runs without the
// GIL, unless it takes an Argument, or takes or returns an nb::object. nanobind's own `def` is instantiated
// only once for each number of parameters, which keeps the build short.
namespace plait::python {

// A C++ function with its types erased.
struct Native {
  std::function<nb::object(const Argument*)> call;
  std::vector<std::string> parameter_hints;
  std::string result_hint;
};

namespace detail {

template <class T>
constexpr bool kNeedsGil = std::is_same_v<T, Argument> || std::is_same_v<T, nb::object>;

template <class Result, class... Values, class F, size_t... kIndex>
nb::object invoke(const F& function, [[maybe_unused]] const Argument* arguments,
                  std::index_sequence<kIndex...> /*indices*/) {
  [[maybe_unused]] const std::tuple<Values...> values{from_python<Values>(arguments[kIndex])...};
  const auto run = [&]() -> Result {
    [[maybe_unused]] const std::conditional_t<(kNeedsGil<Result> || ... || kNeedsGil<Values>), bool,
                                              WithoutGil> released{};
    return function(std::get<kIndex>(values)...);
  };
  if constexpr (std::is_void_v<Result>) {
    run();
    return nb::none();
  } else {
    return to_python(run());
  }
}

template <class F, class Result, class... Parameters>
Native erase(F function, std::function<Result(Parameters...)>* /*signature*/) {
  Native native{[function](const Argument* arguments) {
                  return invoke<Result, std::decay_t<Parameters>...>(
                      function, arguments, std::index_sequence_for<Parameters...>());
                },
                {Convert<std::decay_t<Parameters>>::hints().taken...},
                "None"};
  if constexpr (!std::is_void_v<Result>) native.result_hint = Convert<Result>::hints().given;
  return native;
}

// Lambdas that capture nothing become pointers, so that those of one signature share their code.
template <class F>
Native erase(F function) {
  using Signature = decltype(std::function(function));
  if constexpr (requires { +function; }) {
    return erase(+function, static_cast<Signature*>(nullptr));
  } else {
    return erase(function, static_cast<Signature*>(nullptr));
  }
}

}  // namespace detail

// A module or a class to define things in. In a class, a first parameter named `self` makes a method.
class Scope {
 public:
  explicit Scope(nb::handle scope) : scope_(scope) {}

  Scope submodule(const char* name, const char* doc) const;

  // Such a class is final, and has no constructor but that of `init`.
  template <class T, class... Extras>
  Scope add_class(const char* name, const char* doc, const Extras&... extras) const {
    return Scope(nb::class_<T>(scope_, name, doc, nb::is_final(), extras...));
  }

  template <class F>
  void def(std::string_view signature, const char* doc, F function) const {
    add(Kind::function, signature, doc, detail::erase(function));
  }
  template <class F>
  void property(std::string_view signature, const char* doc, F function) const {
    add(Kind::property, signature, doc, detail::erase(function));
  }
  // `function` returns the new object, and takes no `self`.
  template <class F>
  void init(std::string_view signature, const char* doc, F function) const {
    add(Kind::constructor, signature, doc, detail::erase(function));
  }
  // Also makes the function a method of `type`, whose object is its first argument.
  template <class F>
  void def_with_method(const Scope& type, std::string_view signature, const char* doc, F function) const {
    const Native native = detail::erase(function);
    add(Kind::function, signature, doc, native);
    type.add(Kind::method, signature, doc, native);
  }

  nb::handle handle() const { return scope_; }

 private:
  enum class Kind : uint8_t { function, method, property, constructor };

  void add(Kind kind, std::string_view signature, const char* doc, Native native) const;

  nb::handle scope_;
};

// Each adds one part of plait._core. The classes come first.
void define_tensor(const Scope& core);
void define_ragged(const Scope& core);
void define_array_operations(const Scope& ops, const Scope& tensor);
void define_model_operations(const Scope& ops);
void define_random(const Scope& random);
void define_sparse(const Scope& scope, const Scope& ops);
void define_sampling(const Scope& scope);
void define_transforms(const Scope& transforms);
void define_nn(const Scope& nn);
void define_optim(const Scope& optim);
void define_data(const Scope& data);
void define_tagger(const Scope& tagger);
void define_text(const Scope& text);

}  // namespace plait::python
