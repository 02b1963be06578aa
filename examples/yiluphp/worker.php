<?php

declare(strict_types=1);

require __DIR__ . '/../../sdk/php/autoload.php';

// As in YiluPHP, only a truthy return is a success.
$worker = new Drover\Worker(requireTruthy: true);

// The files in the folder decide what may run, never the text of a job.
foreach (glob(__DIR__ . '/queue/*.php') ?: [] as $file) {
    require $file;
    $class = basename($file, '.php');
    $worker->handle($class, fn (mixed $data): mixed => (new $class())->run($data));
}
$worker->run();
