<?php

// A Laravel application on Drover. It is artisan when given drover:work, and otherwise a producer.

declare(strict_types=1);

use Illuminate\Contracts;
use Illuminate\Foundation;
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
if ($argv[1] !== 'drover:work') {
    Bench\CountJob::produce($app['queue']->connection());
}
Bench\Tally::reportOnExit();
exit($kernel->handle(new Console\Input\ArgvInput(), new Console\Output\ConsoleOutput()));
