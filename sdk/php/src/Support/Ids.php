<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal Makes UUIDv7s that strictly increase within the process. */
final class Ids
{
    /** Unix time in 4096ths of a millisecond: the 60 bits that order an id. */
    private static int $tick = 0;

    /** The other 62 bits are random in every id, so forks never collide and no id gives away its neighbour. */
    public static function next(): string
    {
        return self::make(random_int(0, PHP_INT_MAX));
    }

    /** @return \Generator<int, string> Endless, and cheaper for a list: it asks the system for randomness in bulk. */
    public static function many(): \Generator
    {
        while (true) {
            /** @var array<int, int> $randoms */
            $randoms = unpack('q*', random_bytes(1024));
            foreach ($randoms as $random) {
                yield self::make($random & PHP_INT_MAX);
            }
        }
    }

    private static function make(int $random): string
    {
        $now = (int) (microtime(true) * 4_096_000);
        $tick = self::$tick = $now > self::$tick ? $now : self::$tick + 1;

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
