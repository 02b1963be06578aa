<?php

namespace App;

class Chore
{
    /** @param list<string> $plan What to do on each run. */
    public function __construct(public string $name, public array $plan = [], private string $bytes = "\xff\0")
    {
    }
}
