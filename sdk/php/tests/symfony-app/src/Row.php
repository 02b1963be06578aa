<?php

namespace App;

class Row
{
}
