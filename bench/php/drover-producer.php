<?php

declare(strict_types=1);

require __DIR__ . '/autoload.php';

$client = new Drover\Client();
$type = getenv('JOB_TYPE') ?: 'count';
Bench\Driver::produce(
    fn (array $payload) => $client->push($type, $payload),
    fn (array $all) => $client->pushMany(array_map(fn (array $one) => ['type' => $type, 'payload' => $one], $all)),
);
