"""Input tables to a `Dataset`. Each of `parsing`, `schema`, `readers` and `distributed` builds on those before it."""
