<?php

use Illuminate\Contracts;
use Illuminate\Foundation;

require 'Illuminate/autoload.php';
require __DIR__ . '/vendor/autoload.php';

$app = new Foundation\Application(__DIR__);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->singleton(Contracts\Console\Kernel::class, Foundation\Console\Kernel::class);
$kernel = $app->make(Contracts\Console\Kernel::class);
$kernel->bootstrap();

$app->scoped('request-state', ArrayObject::class);
$app['queue']->after(fn ($event) => file_put_contents('events', "after {$event->job->getJobId()}\n", FILE_APPEND));

return $kernel;
