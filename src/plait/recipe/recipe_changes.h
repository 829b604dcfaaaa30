#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/recipe/recipe.h"

// The default recipe, and recipes that are made from others.
namespace plait {

// The text of recipes/default.toml.
std::string_view default_recipe_text();
Recipe default_recipe();
// The text of recipes/encoder.toml, and that recipe with the rates for an encoder of this size.
std::string_view encoder_recipe_text();
Recipe encoder_recipe(const nn::EncoderOptions& encoder);
// The text of recipes/student.toml.
std::string_view student_recipe_text();
Recipe student_recipe();

// A file with layers is a whole recipe. One without them changes the settings of `base`.
Recipe read_recipe_over(const Recipe& base, const std::filesystem::path& path);

// Without the marked layers, those that are left with no input, and those that then lead to no head.
Recipe without_layers(const Recipe& recipe, std::vector<bool> dropped);

// The first setting in which two documents differ, as in "optimizer.learning_rate".
std::optional<std::string> first_difference(const io::Value& a, const io::Value& b);

}  // namespace plait
