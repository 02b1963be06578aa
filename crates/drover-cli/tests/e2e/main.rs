//! Drover as its users meet it: the real binary, real workers and real servers. One module for each topic.

mod access;
mod alerts;
mod batches;
mod daemon;
mod dashboard;
mod examples;
mod faults;
mod first_run;
mod flow;
mod hardening;
mod http;
mod importing;
mod incidents;
mod keeping;
mod payloads;
mod pushing;
mod recovery;
mod schedules;
mod sources;
mod statistics;
mod status;
mod stores;
mod supervision;
mod support;
mod task_server;
mod url_runner;
