<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal Makes UUIDv7s that strictly increase within the process. */
final class Ids
{
    /** Unix time in 4096ths of a millisecond: the 60 bits that order an id. */
    private static int $tick = 0;

    /** The other 62 bits are drawn afresh each time, so forks never collide and no id gives away its neighbour. */
    public static function next(): string
    {
        $now = (int) (microtime(true) * 4_096_000);
        $tick = self::$tick = $now > self::$tick ? $now : self::$tick + 1;
        $random = random_int(0, PHP_INT_MAX);

        return sprintf(
            '%08x-%04x-7%03x-%04x-%012x',
            $tick >> 28,
            ($tick >> 12) & 0xffff,
            $tick & 0xfff,
            0x8000 | ($random >> 49),
            $random & 0xffff_ffff_ffff,
        );
    }
}
