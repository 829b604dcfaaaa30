#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plait/tasks/train.h"

namespace plait {

// Text without labels. The files hold lines or records, as `plait predict` takes them.
struct Pool {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> texts;

  bool empty() const { return files.empty() && texts.empty(); }
};

// The options of `plait distill`. Those without a comment are as in TrainOptions.
struct DistillOptions {
  std::optional<CorpusContent> train;  // may be left out if there is a pool
  Pool unlabelled;
  std::optional<CorpusContent> dev;
  std::optional<std::filesystem::path> out;
  std::optional<std::filesystem::path> config;  // without it, the student's recipe
  corpus::ReadOptions reading;
  std::optional<int64_t> variations;  // the sentences to make up; without it, fewer for a larger pool
  std::optional<int64_t> seed;
  std::optional<int64_t> epochs;
  bool overwrite = false;
  bool resume = false;
  int64_t checkpoint_seconds = 30;
  Device device = Device::cpu;
  Progress* progress = nullptr;
  std::function<bool()> interrupted;
};

// What the teacher and the student are compared by.
struct ModelFigures {
  int64_t parameters = 0;
  int64_t bytes = 0;
  double milliseconds = 0;  // the median for one sentence
  std::optional<Evaluation> dev;
};

// Of the student with its teacher, on sentences that it has not learned.
struct Agreement {
  int64_t sentences = 0;
  std::optional<double> intents;  // the share that are the same
  std::optional<double> tags;     // the F1 of its spans against the teacher's, or else the share of its tags
};

struct Distillation {
  Tagger tagger;  // the student
  ModelFigures teacher, student;
  Agreement agreement;
  int64_t labelled = 0, unlabelled = 0, variations = 0;  // sentences
  int64_t epochs = 0;
  std::vector<std::string> warnings;
};

// Trains a small tagger to answer as `teacher` does. See docs/distillation.md.
Distillation distill(const Tagger& teacher, const DistillOptions& options);

}  // namespace plait
