<?php

declare(strict_types=1);

namespace Drover\Support;

use Drover\Exception\Unavailable;

/** @internal Repeats a call that is safe to repeat, for long enough to outlast a restart. */
final class Retries
{
    /**
     * The first repeat comes at once and whatever the time allowed, since a kept connection may simply have gone stale.
     *
     * @template T
     * @param \Closure(): T $call
     * @return T
     */
    public static function within(float $seconds, \Closure $call): mixed
    {
        $deadline = Runtime::now() + $seconds;
        $pause = 0.0;
        while (true) {
            try {
                return $call();
            } catch (Unavailable $error) {
                $left = $deadline - Runtime::now();
                if ($left <= ($pause > 0 ? 0 : -1)) {
                    throw $error;
                }
                usleep((int) (max(0, min($pause, $left)) * 1e6));
                $pause = min(0.25, $pause * 2 + 0.01);
            }
        }
    }
}
