#pragma once

#include <filesystem>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "plait/core/function_ref.h"
#include "plait/io/json.h"
#include "plait/tasks/report.h"

namespace plait::fuzz {

// Each reads one input as the commands would, and checks what it got.
void try_ctf(std::string_view input);
void try_text(std::string_view input);
void try_table(std::string_view input);
void try_json(std::string_view input);
void try_yaml(std::string_view input);
void try_gzip(std::string_view input);
void try_records(std::string_view input);
void try_raw(std::string_view input);
void try_pattern(std::string_view input);
void try_matrix(std::string_view input);
void try_vectors(std::string_view input);
void try_subwords(std::string_view input);
void try_encoder_config(std::string_view input);
// The inputs of these two are packed folders, and their seeds come from training.
void try_model(std::string_view input);
void try_checkpoint(std::string_view input);
std::vector<std::string> model_seeds();
std::vector<std::string> checkpoint_seeds();

// False if the action throws a plait::Error, which is the right answer to bad input. Anything else that it
// throws is a finding, and so is a message that a terminal would not show as text.
bool accepts(FunctionRef<void()> action);
// Makes a finding of a broken promise.
void require(bool holds, std::source_location where = std::source_location::current());

// Makes both of a command's reports.
template <class Result>
void print(const Result& result) {
  to_text(result);
  io::to_json(to_value(result));
}

// In a folder that goes when the process ends.
std::filesystem::path scratch(std::string_view name);
std::filesystem::path source(std::string_view name);
std::string read_file(const std::filesystem::path& path);
// Returns the path.
std::filesystem::path write_file(std::filesystem::path path, std::string_view bytes);
// In the order of their names.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);
// Removes the text up to the first `separator`, and that too, and returns it.
std::string_view take_until(std::string_view& text, std::string_view separator);

}  // namespace plait::fuzz
