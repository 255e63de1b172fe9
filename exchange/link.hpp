#pragma once

#include "exchange/link_spec.hpp"
#include "memory/clock.hpp"

namespace tilesim::exchange {

/// When a message's first and last bytes pass a point.
struct Passage {
  sc_core::sc_time head;
  sc_core::sc_time tail;
};

/// One direction of a link. It carries one message at a time, in the order in which their heads reach it, and
/// passes bytes on as they come.
class Link : public sc_core::sc_module {
 public:
  struct Use {
    Bytes bytes = 0;
    Index messages = 0;
    sc_core::sc_time busy;
  };

  Link(const sc_core::sc_module_name& name, const Wire& wire, const memory::Clock& clock)
      : sc_module(name), wire_(wire), clock_(clock) {}

  /// Takes the message's passage at the near end, and returns that at the far end. It counts `weight` times.
  Passage carry(Bytes bytes, const Passage& near, Index weight = 1) {
    const sc_core::sc_time start = std::max(near.head, last_.tail);
    last_ = {start, start + clock_.time_to_move(bytes, wire_.bandwidth)};
    use_ = {use_.bytes + weight * bytes, use_.messages + weight,
            use_.busy + sc_core::sc_time::from_value(weight * (last_.tail - start).value())};
    const sc_core::sc_time latency = clock_.time_of(wire_.latency);
    return {start + latency, std::max(last_.tail, near.tail) + latency};
  }

  /// When the last message holds the link.
  const Passage& last() const { return last_; }
  /// What it has carried since the last call.
  Use take_use() { return std::exchange(use_, {}); }

 private:
  Wire wire_;
  memory::Clock clock_;
  Passage last_;
  Use use_;
};

}  // namespace tilesim::exchange
