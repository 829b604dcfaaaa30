#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace plait::pretrained {

// Sentence embeddings need some more files, which a cached model may lack if another library fetched it.
enum class Purpose : uint8_t { encoder, sentence_embeddings };

// The folder of a checkpoint. An existing folder is itself. A name such as "google-bert/bert-base-uncased" is
// looked up in the cache of the Hugging Face hub, and fetched only if it is not all there. What looks like a
// path is never sent to the hub. Throws a FileError if there is no such checkpoint.
std::filesystem::path find_checkpoint(const std::string& name_or_folder, Purpose purpose = Purpose::encoder);

// What came of calling the hub's own client, the Python package huggingface_hub.
struct Download {
  enum class Outcome : uint8_t { done, failed, no_client };

  Outcome outcome = Outcome::failed;
  std::string text;  // the snapshot's folder, or why it failed
};

// Fetches into the cache those files of a model that match one of the patterns.
using HubClient = Download (*)(const std::string& name, const std::vector<std::string>& patterns);

// The default. It runs the python3 that stands beside this program, or else the one on the PATH.
Download download_in_child_process(const std::string& name, const std::vector<std::string>& patterns);
// For a program that has a Python of its own.
void set_hub_client(HubClient client);

}  // namespace plait::pretrained
