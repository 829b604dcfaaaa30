#pragma once

#include <string>

#include "plait/io/value.h"
#include "plait/tasks/crossval.h"
#include "plait/tasks/distill.h"
#include "plait/tasks/inspect.h"
#include "plait/tasks/train.h"

// Results for programs, as the documents that --json prints, and for people, as whole lines of text.
namespace plait {

io::Value to_value(const TrainResult& result);
io::Value to_value(const CrossValidation& result);
io::Value to_value(const Distillation& result);
io::Value to_value(const Evaluation& evaluation);
io::Value to_value(const TagScores& scores);
io::Value to_value(const Prediction& prediction);
io::Value to_value(const Reply& reply);
io::Value to_value(const Summary& summary);
io::Value to_value(const Written& written);

std::string to_text(const TrainResult& result);
std::string to_text(const CrossValidation& result);
std::string to_text(const Distillation& result);
std::string to_text(const Evaluation& evaluation);
std::string to_text(const Prediction& prediction);
// A record's other fields come first, each before a tab. An error is an empty line.
std::string to_text(const Reply& reply);
std::string to_text(const Summary& summary);
std::string to_text(const Written& written);
// A token on each line, then the intent if the model has intents, then the tag; and a blank line.
std::string to_columns(const Prediction& prediction);

// The sentence with its spans in brackets or its tags after each word, or else its one label.
std::string labelled(const Mistake& mistake, const HeadScores& head, std::span<const std::string> labels);

// The main scores, for part of a line.
std::string headline(const Evaluation& evaluation);

}  // namespace plait
