#include <iostream>

#include "loadstone/client.h"

// consumer ADDRESS MODEL prints the names of the model's tensors.
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto client = loadstone::client::Client::Connect(argv[1]);
  const auto manifest =
      client.ok() ? client->GetManifest(argv[2]) : client.status();
  if (!manifest.ok()) {
    std::cerr << manifest.status() << "\n";
    return 1;
  }
  for (const auto& tensor : manifest->tensors())
    std::cout << tensor.name() << "\n";
}
