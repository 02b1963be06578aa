<?php

// Each case of the old daemon's switch on `id` is a handler.

declare(strict_types=1);

require __DIR__ . '/../../sdk/php/autoload.php';

$worker = new Drover\Worker();
$worker->handle('send_code', fn (array $data): string => "sent the code {$data['code']} to {$data['phone']}");
$worker->handle('send_notice', function (array $data, Drover\Job $job): string|false {
    // Stands for a gateway that is busy at first. Returning false is a failure, so the job is retried.
    return $job->attempt > 1 ? "sent {$data['text']} to {$data['phone']}" : false;
});
$worker->run();
