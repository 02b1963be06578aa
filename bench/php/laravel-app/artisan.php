<?php

// One Laravel application for Drover and its peer. It runs drover:work, or queue:work in the role `work`, or produces.

declare(strict_types=1);

use Illuminate\Contracts;
use Illuminate\Foundation;
use Illuminate\Queue;
use Symfony\Component\Console;

require __DIR__ . '/../autoload.php';
require 'Illuminate/autoload.php';

// Laravel writes these as it boots, and they belong in the run's folder.
putenv('APP_SERVICES_CACHE=' . getcwd() . '/services.php');
putenv('APP_PACKAGES_CACHE=' . getcwd() . '/packages.php');

$app = new Foundation\Application(__DIR__);
$app->useStoragePath(getcwd());
$app->singleton(Contracts\Debug\ExceptionHandler::class, Bench\StopOnError::class);
$kernel = $app->make(Foundation\Console\Kernel::class);
$kernel->bootstrap();
if (Bench\Driver::isWorker()) {
    $kernel->registerCommand(new Queue\Console\WorkCommand($app['queue.worker'], $app['cache.store']));
    Bench\Tally::reportOnSigterm();
    $arguments = [$argv[0], 'queue:work', '--quiet'];
} elseif ($argv[1] === 'drover:work') {
    Bench\Tally::reportOnExit();
    $arguments = $argv;
} else {
    Bench\CountJob::produce($app['queue']->connection());
}
exit($kernel->handle(new Console\Input\ArgvInput($arguments), new Console\Output\ConsoleOutput()));
