#include "frontends/keras/child_reader.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/error.hpp"

namespace tilesim::frontends {
namespace {

using Message = ChildReader::Message;

/// Repeats a send or a receive until all bytes have passed. False if the other end has gone.
template <typename Byte>
bool pass_all(Byte* bytes, std::size_t size, auto pass, int socket) {
  for (const Byte* end = bytes + size; bytes < end;) {
    const ssize_t passed = pass(socket, bytes, end - bytes, MSG_NOSIGNAL);
    if (passed == 0 || (passed < 0 && errno != EINTR)) return false;
    bytes += std::max<ssize_t>(passed, 0);
  }
  return true;
}

bool send_message(int socket, const Message& message) {
  const auto send_size = [&](std::size_t size) {
    return pass_all(reinterpret_cast<const char*>(&size), sizeof size, send, socket);
  };
  return send_size(message.size()) && std::ranges::all_of(message, [&](const std::string& part) {
           return send_size(part.size()) && pass_all(part.data(), part.size(), send, socket);
         });
}

std::optional<Message> receive_message(int socket) {
  std::size_t size = 0;
  const auto receive_size = [&] {
    return pass_all(reinterpret_cast<char*>(&size), sizeof size, recv, socket);
  };
  if (!receive_size()) return std::nullopt;
  Message message(size);
  for (std::string& part : message) {
    if (!receive_size()) return std::nullopt;
    part.resize(size);
    if (!pass_all(part.data(), size, recv, socket)) return std::nullopt;
  }
  return message;
}

/// The last part of each reply is the refusal, or empty.
[[noreturn]] void serve(int socket, const std::function<Message(const Message&)>& answer, int seconds) {
  const rlimit time{static_cast<rlim_t>(seconds), static_cast<rlim_t>(seconds)};
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
  // Its death is the parent's to report.
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(fault, SIG_DFL);
  close(STDERR_FILENO);
  while (const std::optional<Message> question = receive_message(socket)) {
    Message reply;
    try {
      (reply = answer(*question)).emplace_back();
    } catch (const InputError& error) {
      reply = {error.what()};
    } catch (...) {
      break;
    }
    send_message(socket, reply);
  }
  _exit(0);
}

}  // namespace

ChildReader::ChildReader(const std::function<Message(const Message&)>& answer, int seconds) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  child_ = fork();
  const int failure = errno;
  close(ends[child_ == 0 ? 0 : 1]);
  if (child_ == 0) serve(ends[1], answer, seconds);
  socket_ = ends[0];
  if (child_ > 0) return;
  close(socket_);
  throw std::system_error(failure, std::generic_category(), "fork");
}

ChildReader::~ChildReader() {
  // Later children hold the socket too, so closing it would not tell this one.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
}

std::optional<Message> ChildReader::ask(const Message& question) const {
  std::optional<Message> reply = send_message(socket_, question) ? receive_message(socket_) : std::nullopt;
  if (!reply) return std::nullopt;
  if (!reply->back().empty()) throw InputError(reply->back());
  reply->pop_back();
  return reply;
}

}  // namespace tilesim::frontends
