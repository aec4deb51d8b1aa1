// Keeps this server on offer at the tracker, under a match key that admits one client.
#pragma once

#include "options.h"
#include "wire.h"

enum { TOKEN_LENGTH = 16 };

struct tracker {
  const struct options *options;
  int server_port;
  int fd;  // -1 while the tracker is away.
  bool reported_away;
  bool offered;
  instant last_seen_pending;
  char match_key[MAX_NAME_LENGTH + sizeof ":" + TOKEN_LENGTH];
};

void tracker_init(struct tracker *tracker, const struct options *options, int server_port);
// Connects, offers or renews, as needed. To be called every second or so between sessions.
void tracker_tend(struct tracker *tracker);
// Retires the match key. The next tracker_tend offers the new one.
void tracker_renew_key(struct tracker *tracker);
