<?php

declare(strict_types=1);

namespace Drover\Support;

use Drover\Exception\Unavailable;

/** @internal Repeats a call that is safe to repeat, for long enough to outlast a restart. */
final class Retries
{
    private const STALE_SHOWS_WITHIN = 1.0;

    /**
     * The first repeat comes at once, even if no time is allowed, since a kept connection may simply have gone stale.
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
                if ($left <= 0 && ($pause > 0 || $left < -self::STALE_SHOWS_WITHIN)) {
                    throw $error;
                }
                Runtime::sleep(min($pause, $left));
                $pause = min(0.25, $pause * 2 + 0.01);
            }
        }
    }
}
