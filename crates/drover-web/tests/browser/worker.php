<?php

declare(strict_types=1);

require __DIR__ . '/../../../../sdk/php/autoload.php';

if (($argv[1] ?? '') === 'process') {
    $process = new Drover\Process();
    $process->onMessage(fn (mixed $message) => ['heard' => $message]);
    $process->run();
    exit;
}

$worker = new Drover\Worker();
// Whatever its type, a job says what its payload tells it to say, and then holds on, fails or succeeds.
$worker->fallback(function (mixed $payload, Drover\Job $job) {
    $text = $payload['say'] ?? 'nothing';
    $job->log($text);
    $job->progress(40, $text);
    while (isset($payload['until']) && !file_exists($payload['until']) && !$job->cancelled()) {
        usleep(20_000);
    }
    if (isset($payload['needs']) && !file_exists($payload['needs'])) {
        echo $text, "\n";
        throw new RuntimeException($text);
    }
    return [$text => $text];
});
$worker->run();
