// An example of embedding weft in an HTTP server, which classifies the samples in POST requests.
#include <arpa/inet.h>
#include <getopt.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <weft_inspect.h>

#include "tools/service/classify.h"

enum { MAX_BODY_BYTES = 4 << 20, MAX_CONNECTIONS = 256, IDLE_TIMEOUT_SECONDS = 60 };

static const char usage[] =
    "usage: weft-service GRAPH [--address IPV4] [--port N]\n\n"
    "Listens on 127.0.0.1:8080 by default; port 0 selects a free port. There is no\n"
    "authentication or TLS.\n\n"
    "  POST /classify  a JSON list of samples, each a flat list of numbers\n"
    "  GET /health\n";

typedef struct {
  char *text;
  size_t length;  // bytes received, including those over the limit
} request_body;

static enum MHD_Result send_response(struct MHD_Connection *connection, http_response response,
                                     const char *allowed_method) {
  char *text = json_dumps(response.body, JSON_COMPACT | JSON_REAL_PRECISION(6));
  json_decref(response.body);
  struct MHD_Response *mhd_response =
      text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY) : nullptr;
  free(text);
  if (!mhd_response) return MHD_NO;
  MHD_add_response_header(mhd_response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
  if (allowed_method) MHD_add_response_header(mhd_response, MHD_HTTP_HEADER_ALLOW, allowed_method);
  enum MHD_Result result = MHD_queue_response(connection, response.status, mhd_response);
  MHD_destroy_response(mhd_response);
  return result;
}

// A response cannot be sent before the body ends, so data over MAX_BODY_BYTES is discarded.
static bool append_body(request_body *body, const char *data, size_t length) {
  body->length += length;
  if (body->length > MAX_BODY_BYTES) return true;
  char *resized = realloc(body->text, body->length);
  if (!resized) return false;
  body->text = resized;
  memcpy(resized + body->length - length, data, length);
  return true;
}

static http_response build_response(const classifier *model, bool is_health,
                                    const request_body *body) {
  if (is_health) return (http_response){MHD_HTTP_OK, json_pack("{ss}", "weft", weft_version())};
  return body->length > MAX_BODY_BYTES
             ? create_error_response(MHD_HTTP_CONTENT_TOO_LARGE, "the body is too large")
             : classify_request(model, body->text, body->length);
}

// libmicrohttpd calls this once for the headers, once per chunk of the body, and once at the end.
static enum MHD_Result handle_request(void *model, struct MHD_Connection *connection,
                                      const char *path, const char *method, const char *,
                                      const char *data, size_t *length, void **state) {
  if (!*state) return (*state = calloc(1, sizeof(request_body))) ? MHD_YES : MHD_NO;
  if (*length) {
    bool ok = append_body(*state, data, *length);
    *length = 0;
    return ok ? MHD_YES : MHD_NO;
  }
  bool is_health = strcmp(path, "/health") == 0;
  const char *allowed_method = is_health ? MHD_HTTP_METHOD_GET : MHD_HTTP_METHOD_POST;
  if (!is_health && strcmp(path, "/classify") != 0)
    return send_response(
        connection,
        create_error_response(MHD_HTTP_NOT_FOUND, "unknown path; expected /classify or /health"),
        nullptr);
  if (strcmp(method, allowed_method) != 0)
    return send_response(connection,
                         create_error_response(MHD_HTTP_METHOD_NOT_ALLOWED, "method not allowed"),
                         allowed_method);
  return send_response(connection, build_response(model, is_health, *state), nullptr);
}

static void free_request_state(void *, struct MHD_Connection *, void **state,
                               enum MHD_RequestTerminationCode) {
  if (*state) free(((request_body *)*state)->text);
  free(*state);
  *state = nullptr;
}

// Serves until SIGINT or SIGTERM. Returns false if the server cannot start.
static bool run_server(classifier *model, struct sockaddr_in address) {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // Small requests run on the server's threads, so there is one per core, plus one.
  unsigned thread_count = 1;
  weft_runtime_info info = weft_runtime_describe(model->runtime);
  for (int i = 0; i < info.pool_count; i++) thread_count += info.pools[i].threads;
  struct MHD_Daemon *server = MHD_start_daemon(
      MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ERROR_LOG, ntohs(address.sin_port), nullptr, nullptr,
      handle_request, model, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_THREAD_POOL_SIZE,
      thread_count, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS + thread_count,
      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
      free_request_state, nullptr, MHD_OPTION_END);
  if (!server) return false;
  printf("http://%s:%d\n", inet_ntoa(address.sin_addr),
         MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
  fflush(stdout);
  int received;
  sigwait(&stop_signals, &received);
  MHD_stop_daemon(server);
  return true;
}

static bool parse_port(const char *text, struct sockaddr_in *address) {
  char *end = nullptr;
  long port = strtol(text, &end, 10);
  address->sin_port = htons(port);
  return end != text && !*end && port >= 0 && port <= UINT16_MAX;
}

int main(int argc, char **argv) {
  static const struct option options[] = {{"address", true, nullptr, 'a'},
                                          {"port", true, nullptr, 'p'},
                                          {"help", false, nullptr, 'h'},
                                          {0}};
  struct sockaddr_in address = {AF_INET, htons(8080), {htonl(INADDR_LOOPBACK)}};
  bool ok = true;
  for (int option_code;
       ok && (option_code = getopt_long(argc, argv, "h", options, nullptr)) != -1;) {
    if (option_code == 'h') return fputs(usage, stdout) < 0;
    ok = option_code == 'a' ? inet_pton(AF_INET, optarg, &address.sin_addr) == 1
                            : option_code == 'p' && parse_port(optarg, &address);
  }
  if (!ok || optind != argc - 1) {
    fputs(usage, stderr);
    return 2;
  }
  classifier model;
  const char *error = classifier_open(&model, argv[optind]);
  if (!error && !run_server(&model, address)) error = "cannot listen on the given address and port";
  if (error) fprintf(stderr, "weft-service: %s\n", error);
  classifier_close(&model);
  return error != nullptr;
}
