// The threads of the HTTP client, mostly for ThreadSanitizer. tests/python has the protocols.

#include <arrow/buffer.h>
#include <gtest/gtest.h>
#include <httplib.h>

#include <atomic>
#include <thread>

#include "base/thread_pool.h"
#include "io/file_bytes.h"
#include "io/s3/settings.h"
#include "support.h"

namespace shardsmith::io {
namespace {

// Gives one object, by either protocol, and fails one request in ten.
class FlakyServer : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    using httplib::Request;
    using httplib::Response;
    std::mt19937 random(1);
    contents = random_bytes(random, 3 << 20);
    const auto flaky = [this](const httplib::Server::Handler& answer) {
      return [this, answer](const Request& request, Response& response) {
        response.status = requests++ % 10 == 3 ? 503 : -1;
        if (response.status != 503) answer(request, response);
      };
    };
    server.Get("/bucket/a", flaky([this](const Request& request, Response& response) {
                 if (request.method == "GET") response.status = 206;
                 response.set_content_provider(contents.size(), "text/plain",
                                               [this](size_t at, size_t size, auto& sink) {
                                                 return sink.write(&contents[at], size);
                                               });
               }));
    server.Get("/link", flaky([](const Request&, Response& response) {
                 response.set_redirect("/bucket/a");
               }));
    server.Post("/bucket/b", flaky([](const Request&, Response& response) {
                  response.set_content("<Done><UploadId>1</UploadId><ETag>2</ETag></Done>",
                                       "text/xml");
                }));
    server.Put("/bucket/b", flaky([this](const Request& request, Response&) {
                 received += request.body.size();
               }));
    // Each open connection holds one of its threads.
    server.set_keep_alive_max_count(1);
    server.set_tcp_nodelay(true);
    const std::string endpoint =
        "http://127.0.0.1:" + std::to_string(server.bind_to_any_port("127.0.0.1"));
    url = std::string_view(GetParam()) == "s3" ? "s3://bucket/a" : endpoint + "/link";
    setenv("AWS_ENDPOINT_URL_S3", endpoint.c_str(), 1);
    setenv("AWS_ACCESS_KEY_ID", "of the tests", 1);
    listener = std::thread([this] { server.listen_after_bind(); });
  }

  void TearDown() override {
    server.stop();
    listener.join();
    unsetenv("AWS_ENDPOINT_URL_S3");
    unsetenv("AWS_ACCESS_KEY_ID");
  }

  std::string contents;
  std::string url;
  std::atomic<int> requests = 0;
  std::atomic<size_t> received = 0;
  httplib::Server server;
  std::thread listener;
};

TEST_P(FlakyServer, ManyThreadsReadRangesWhileOthersAreInterruptedAndOneUploads) {
  const FileBytes file(url);
  parallel_for(4, {4, Threads::kBlockingIo}, [&](size_t job) {
    if (job == 0) {
      s3_storage().put("s3://bucket/b", arrow::Buffer::FromString(std::string(17 << 20, 'a')));
      EXPECT_EQ(received, 17 << 20);
    }
    std::vector<ByteRange> ranges;
    for (auto at = static_cast<int64_t>(job); at + 1000 < file.size(); at += 1 << 20)
      ranges.push_back({at, 1000});
    for (int round = 0; round < 4; ++round) {
      const Buffers answers = file.read(ranges);
      for (size_t i = 0; i < ranges.size(); ++i)
        EXPECT_EQ(answers[i]->ToString(), contents.substr(ranges[i].offset, 1000));
    }
    const HeartbeatScope stopping([] { throw Interrupted(); }, std::chrono::milliseconds(0));
    EXPECT_THROW(file.read(ranges), Interrupted);
  });
}

INSTANTIATE_TEST_SUITE_P(Protocols, FlakyServer, testing::Values("s3", "http"));

TEST(AwsConfig, HasSectionsAndValuesThatAreNestedByIndenting) {
  s3::ConfigFile file = s3::parse_config(
      "[profile  \"a b\"]\n  Region=x\n  s3 =\n    addressing_style = path\n  # c = d\n  "
      "ca_bundle: e:f\n");
  const s3::ConfigFile::mapped_type expected = {
      {"region", "x"}, {"s3", ""}, {"s3.addressing_style", "path"}, {"ca_bundle", "e:f"}};
  EXPECT_EQ(file["profile a b"], expected);
  EXPECT_THROW(s3::parse_config(std::string((16 << 20) + 1, '\n')), DataError);
}

}  // namespace
}  // namespace shardsmith::io
