<?php

declare(strict_types=1);

namespace Drover;

use Drover\Support\Runtime;

/** Thrown by a handler: run the job again later, at no cost in attempts. */
final class Snooze extends \RuntimeException
{
    public readonly float $seconds;

    public function __construct(int|float $seconds)
    {
        $this->seconds = Runtime::seconds("Snooze's wait", $seconds);
        parent::__construct("snoozed for {$seconds} s");
    }
}
