#include "plait/tasks/training/checkpoint.h"

#include <algorithm>
#include <array>
#include <span>

#include "plait/core/format.h"
#include "plait/io/checksum.h"
#include "plait/io/json.h"
#include "plait/io/safetensors.h"
#include "plait/io/text.h"

namespace plait {
namespace {

using io::Value;

constexpr const char* kRunPart = "run.json";
constexpr const char* kOptimizerPart = "optimizer.safetensors";
constexpr const char* kBestPart = "best.safetensors";
// Past any run, and far from overflowing when the run goes on.
constexpr io::IntegerRange kCounts = {0, int64_t{1} << 53};

// Without the time, so that one seed gives the same files.
Value value_of(const Tally& tally) {
  return Value::Table{{"minibatches", tally.minibatches}, {"tokens", tally.tokens},
                      {"scored", tally.scored},           {"wrong", tally.wrong},
                      {"summed_loss", tally.summed_loss}, {"learning_rate", tally.learning_rate}};
}

Tally parse_tally(io::Settings settings) {
  const int64_t tokens = settings.integer("tokens", kCounts);
  return {.minibatches = settings.integer("minibatches", kCounts),
          .tokens = tokens,
          .scored = settings.integer("scored", kCounts),
          .wrong = settings.integer("wrong", kCounts),
          .summed_loss = settings.number("summed_loss", {}),
          .untimed_tokens = tokens,
          .learning_rate = settings.number("learning_rate", {})};
}

// An optimizer's whole numbers all count steps.
NamedTensors parse_optimizer(const io::ModelPart& part, int64_t steps) {
  NamedTensors state = io::parse_safetensors_in_place(part.bytes, part.file);
  for (const auto& [name, value] : state) {
    if (value.dtype() != DType::int64) continue;
    if (std::ranges::all_of(value.to_vector<int64_t>(),
                            [&](int64_t step) { return step >= 0 && step <= steps; }))
      continue;
    fail<FileError>("{}: the checkpoint is damaged: {} does not fit a run of {}", part.file,
                    io::in_quotes(name), io::counted(steps, "step"));
  }
  return state;
}

void summarize(const Dataset& dataset, std::vector<uint64_t>& sums) {
  for (int32_t form = 0; form < dataset.file_forms; ++form)
    sums.push_back(io::crc64(dataset.forms.spelling(form)));
  for (const auto& [vocabulary, sequences] : dataset.corpus.fields) {
    for (const std::string& name : vocabulary.names()) sums.push_back(io::crc64(name));
    sums.push_back(io::crc64_of(sequences.ids));
    sums.push_back(io::crc64_of(sequences.offsets));
  }
  for (const data::Stream& stream : dataset.corpus.streams) {
    sums.insert(sums.end(), {io::crc64_of(stream.row_offsets), io::crc64_of(stream.indices),
                             io::crc64_of(stream.values)});
  }
}

}  // namespace

std::filesystem::path checkpoint_folder(const std::filesystem::path& out) { return out / "checkpoint"; }

std::string fingerprint_of(const Setup& setup) {
  std::vector<uint64_t> sums;
  if (const auto* stream = std::get_if<CorpusStream>(&setup.train)) {
    sums.push_back(stream->checksum());
  } else {
    summarize(std::get<Dataset>(setup.train), sums);
  }
  if (setup.dev) summarize(*setup.dev, sums);
  for (const text::ValueList& list : setup.model->vocabularies.value_lists)
    sums.push_back(list.values.size());
  return formatted("{:016x}", io::crc64_of(sums));
}

void save_checkpoint(const std::filesystem::path& folder, const Model& model, const Checkpoint& checkpoint) {
  const Trainer::Position& position = checkpoint.position;
  const Value run = Value::Table{{"data", checkpoint.fingerprint},
                                 {"planned_epochs", checkpoint.planned_epochs},
                                 {"steps", position.steps},
                                 {"epochs", position.epochs},
                                 {"next_milestone", position.next_milestone},
                                 {"last_epoch", value_of(position.last_epoch)},
                                 {"this_epoch", value_of(position.this_epoch)},
                                 {"best_epoch", checkpoint.best.epoch},
                                 {"best_score", checkpoint.best.score},
                                 {"window_tokens", checkpoint.window},
                                 {"cuts_at_entities", checkpoint.cuts_at_entities},
                                 {"init", checkpoint.lineage.origin},
                                 {"replaces", checkpoint.lineage.replaces},
                                 {"run", checkpoint.lineage.run},
                                 {"stream", Value::Table{{"window", checkpoint.stream.window},
                                                         {"minibatches", checkpoint.stream.minibatches},
                                                         {"epoch_tokens", checkpoint.stream.epoch_tokens}}}};
  std::vector<io::ModelPart> parts = parts_of(model);
  parts.push_back({kRunPart, io::to_json(run, io::JsonStyle::indented) + '\n'});
  parts.push_back(io::safetensors_part(kOptimizerPart, checkpoint.optimizer));
  parts.push_back(io::safetensors_part(kBestPart, checkpoint.best.state));
  io::save_parts(folder, parts, io::Overwrite::yes, /*as_private_as=*/folder.parent_path());
}

Checkpoint load_checkpoint(const std::filesystem::path& folder) {
  const std::vector<io::ModelPart> parts =
      io::load_parts(folder, std::array<std::string_view, 3>{kRunPart, kOptimizerPart, kBestPart});
  Value document = io::parse_json(parts[0].bytes, parts[0].file);
  io::Settings run(document, parts[0].file, "the run");
  io::Settings stream = run.table("stream");
  const int64_t steps = run.integer("steps", kCounts);
  return {.fingerprint = run.text("data"),
          .planned_epochs = run.integer("planned_epochs", kCounts),
          .position = {steps, run.integer("epochs", kCounts), run.integer("next_milestone", kCounts),
                       parse_tally(run.table("last_epoch")), parse_tally(run.table("this_epoch"))},
          .optimizer = parse_optimizer(parts[1], steps),
          .best = {run.integer("best_epoch", kCounts), run.number("best_score", {}),
                   io::parse_safetensors_in_place(parts[2].bytes, parts[2].file)},
          .window = run.integer("window_tokens", kCounts, 0),
          .stream = {stream.integer("window", kCounts, 0), stream.integer("minibatches", kCounts, 0),
                     stream.integer("epoch_tokens", kCounts, 0)},
          .cuts_at_entities = run.flag("cuts_at_entities", true),
          .lineage = {run.text("init", Lineage::kUnknown), run.text("replaces", Lineage::kUnknown),
                      run.text("run", Lineage::kUnknown)}};
}

}  // namespace plait
