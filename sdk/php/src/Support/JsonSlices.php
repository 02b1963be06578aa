<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal Takes valid JSON apart without decoding its values, so that each keeps its exact text. */
final class JsonSlices
{
    /** @return array<array-key, string> The members of an object, or the items of an array. */
    public static function of(string $json): array
    {
        $slices = [];
        $key = null;
        $value = '';
        $depth = 0;
        foreach (self::tokens($json) as $token) {
            $depth -= (int) ($token === '}' || $token === ']');
            if ($depth === 1 && $token === ':') {
                [$key, $value] = [(string) Json::decode($value), ''];
            } elseif ($depth > 1 || ($depth === 1 && $token !== ',')) {
                $value .= $token;
            } elseif ($value !== '') {
                $slices[$key ?? count($slices)] = $value;
                $value = '';
            }
            $depth += (int) ($token === '{' || $token === '[');
        }

        return $slices;
    }

    /** @return \Generator<int, string> */
    private static function tokens(string $json): \Generator
    {
        for ($at = 0; ($at += strspn($json, " \t\r\n", $at)) < strlen($json); $at = $end) {
            $end = $at + max(1, strcspn($json, "\"{}[],: \t\r\n", $at));
            if ($json[$at] === '"') {
                while ($json[$end += strcspn($json, '"\\', $end)] === '\\') {
                    $end += 2;
                }
                $end++;
            }
            yield substr($json, $at, $end - $at);
        }
    }
}
