<?php

require __DIR__ . '/boot.php';

$db = app('db');
$db->statement('create table failed_jobs (id integer primary key, uuid text unique, connection, queue, payload,
    exception, failed_at)');
$db->statement('create table job_batches (id text primary key, name, total_jobs integer, pending_jobs integer,
    failed_jobs integer, failed_job_ids, options, cancelled_at integer, created_at integer, finished_at integer)');
