<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal Makes UUIDv7s that strictly increase within the process. */
final class Ids
{
    /** Random bytes are drawn for this many ids at a time, since asking the system is most of an id's cost. */
    private const STOCK = 64;

    /** Unix time in 4096ths of a millisecond: the 60 bits that order an id. */
    private static int $tick = 0;

    private static int $millisecond = 0;

    /** What all ids of that millisecond start with. */
    private static string $head = '';

    /** @var list<string> 62 random bits each, so that no id gives away its neighbour. */
    private static array $tails = [];

    /** A fork must not use up the same tails as its parent. */
    private static int|false $owner = false;

    public static function next(): string
    {
        if (self::$tails === [] || self::$owner !== getmypid()) {
            self::$tails = self::tails();
            self::$owner = getmypid();
        }

        return self::make((int) (microtime(true) * 4_096_000), (string) array_pop(self::$tails));
    }

    /** @return list<string> Ids for a list, at less cost each. They are in reverse order, for array_pop(). */
    public static function several(): array
    {
        $now = (int) (microtime(true) * 4_096_000);
        $ids = [];
        foreach (self::tails() as $tail) {
            $ids[] = self::make($now, $tail);
        }

        return array_reverse($ids);
    }

    private static function make(int $now, string $tail): string
    {
        $tick = self::$tick = $now > self::$tick ? $now : self::$tick + 1;
        if ($tick >> 12 !== self::$millisecond) {
            self::$millisecond = $tick >> 12;
            self::$head = sprintf('%08x-%04x-', $tick >> 28, self::$millisecond & 0xffff);
        }

        return self::$head . dechex(0x7000 | ($tick & 0xfff)) . $tail;
    }

    /** @return list<string> */
    private static function tails(): array
    {
        $variantMask = str_repeat("\x3f\xff\xff\xff\xff\xff\xff\xff", self::STOCK);
        $variant = str_repeat("\x80\0\0\0\0\0\0\0", self::STOCK);
        $hex = bin2hex((random_bytes(8 * self::STOCK) & $variantMask) | $variant);

        return str_split((string) preg_replace('/(.{4})(.{12})/', '-$1-$2', $hex), 18);
    }
}
