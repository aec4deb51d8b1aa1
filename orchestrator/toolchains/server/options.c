#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "log.h"

#ifdef __ANDROID__
#define SYSTEM_TEMP_FOLDER "/data/local/tmp"
#else
#define SYSTEM_TEMP_FOLDER "/tmp"
#endif

enum { DEFAULT_PORT = 9090, DEFAULT_PORT_COUNT = 9, LAST_PORT = 65535 };

static const char USAGE[] =
    "usage: tvm_rpc server [--host=ADDRESS] [--port=FIRST] [--port-end=LAST+1]\n"
    "         [--tracker=HOST:PORT --key=KEY [--custom-addr=ADDRESS]] [--work-dir=FOLDER]";

static const char *value_of(const char *argument, const char *flag) {
  return strncmp(argument, flag, strlen(flag)) == 0 ? argument + strlen(flag) : NULL;
}

static bool parse_port(const char *text, int highest, int *port) {
  size_t digits = strspn(text, "0123456789");
  if (digits == 0 || digits > 5 || text[digits] != '\0') return false;
  *port = atoi(text);
  return *port > 0 && *port <= highest;
}

static bool parse_name(const char *text, const char **name) {
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c <= ' ' || *c == '"' || *c == '\\') return false;
  }
  *name = text;
  return strlen(text) <= MAX_NAME_LENGTH;
}

static bool parse_tracker(const char *text, struct options *options) {
  const char *colon = strrchr(text, ':');
  if (!colon) return false;
  size_t length = (size_t)(colon - text);
  if (length >= 2 && text[0] == '[' && colon[-1] == ']') {
    text++;
    length -= 2;
  }
  if (length == 0 || length > MAX_NAME_LENGTH) return false;
  memcpy(options->tracker_host, text, length);
  options->tracker_host[length] = '\0';
  return parse_port(colon + 1, LAST_PORT, &options->tracker_port);
}

static bool parse_flag(const char *argument, struct options *options) {
  const char *value;
  if ((value = value_of(argument, "--host="))) return *value && parse_name(value, &options->host);
  if ((value = value_of(argument, "--port="))) return parse_port(value, LAST_PORT, &options->port);
  if ((value = value_of(argument, "--port-end="))) {
    return parse_port(value, LAST_PORT + 1, &options->port_end);
  }
  if ((value = value_of(argument, "--tracker="))) return parse_tracker(value, options);
  if ((value = value_of(argument, "--key="))) return parse_name(value, &options->key);
  if ((value = value_of(argument, "--custom-addr="))) {
    return *value && parse_name(value, &options->custom_addr);
  }
  if ((value = value_of(argument, "--work-dir="))) {
    options->work_dir = value;
    return *value != '\0';
  }
  return false;
}

static bool refuse(const char *cause, const char *argument) {
  log_line("%s%s\n%s", cause, argument, USAGE);
  return false;
}

bool parse_options(int argc, char **argv, struct options *options) {
  const char *temp_folder = getenv("TMPDIR");
  *options = (struct options){
      .host = "127.0.0.1",
      .port = DEFAULT_PORT,
      .key = "",
      .work_dir = temp_folder && *temp_folder ? temp_folder : SYSTEM_TEMP_FOLDER,
  };
  if (argc < 2 || strcmp(argv[1], "server") != 0) return refuse("the only command is ", "server");
  for (int i = 2; i < argc; i++) {
    if (!parse_flag(argv[i], options)) return refuse("unknown option or bad value: ", argv[i]);
  }
  if (options->port_end == 0) {
    int end = options->port + DEFAULT_PORT_COUNT;
    options->port_end = end > LAST_PORT ? LAST_PORT + 1 : end;
  }
  if (options->port_end <= options->port) return refuse("--port-end must be above ", "--port");
  if (options->tracker_port && !*options->key) return refuse("--tracker needs ", "--key");
  return true;
}
