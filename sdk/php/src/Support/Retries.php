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
     * @param Unavailable $error Why the first try failed. The caller makes that one, which keeps it cheap.
     * @param \Closure(): T $call
     * @return T
     */
    public static function until(float $deadline, Unavailable $error, \Closure $call): mixed
    {
        $pause = 0.0;
        while (true) {
            $left = $deadline - Runtime::now();
            if ($left <= 0 && ($pause > 0 || $left < -self::STALE_SHOWS_WITHIN)) {
                throw $error;
            }
            Runtime::sleep(min($pause, $left));
            try {
                return $call();
            } catch (Unavailable $error) {
                $pause = min(0.25, $pause * 2 + 0.01);
            }
        }
    }
}
