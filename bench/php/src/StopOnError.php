<?php

declare(strict_types=1);

namespace Bench;

use Illuminate\Contracts\Debug\ExceptionHandler;
use Throwable;

/** Laravel would log an exception and go on, which would time something other than the work. */
final class StopOnError implements ExceptionHandler
{
    public function report(Throwable $e): never
    {
        fwrite(STDERR, "$e\n");
        exit(1);
    }

    public function shouldReport(Throwable $e): bool
    {
        return true;
    }

    public function render(mixed $request, Throwable $e): never
    {
        $this->report($e);
    }

    public function renderForConsole(mixed $output, Throwable $e): never
    {
        $this->report($e);
    }
}
