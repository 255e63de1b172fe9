// The tilesim program, with a fabric of its own: one bus, which carries one message at a time.
#include <tilesim/fabric.hpp>

class SharedBus : public tilesim::Fabric {
 public:
  SharedBus(const sc_core::sc_module_name& name, const tilesim::FabricRequest& request)
      : Fabric(name), request_(request) {}

  void carry(const std::vector<tilesim::Message>& messages) override {
    wait(request_.latency);
    for (const tilesim::Message& message : messages) {
      // All receivers listen at once.
      bus_.lock();
      wait(request_.cycle * (static_cast<double>(message.bytes) / request_.bytes_per_cycle));
      bus_.unlock();
    }
  }

 private:
  tilesim::FabricRequest request_;
  sc_core::sc_mutex bus_;
};

int main(int count, char** words) {
  tilesim::use_fabric([](const tilesim::FabricRequest& request) {
    return std::make_unique<SharedBus>(request.name.c_str(), request);
  });
  return tilesim::run_command_line(count, words);
}
