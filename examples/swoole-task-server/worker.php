<?php

// One handler for each of the old server's task types.

declare(strict_types=1);

require __DIR__ . '/../../sdk/php/autoload.php';

$worker = new Drover\Worker();
$worker->handle('email', fn (array $payload): string => "mailed {$payload['to']}");
$worker->run();
